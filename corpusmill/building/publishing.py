"""Moving a finished build into place. It may be killed or retried at any point."""

import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from corpusmill import storage
from corpusmill.building import ownership
from corpusmill.building.assembly import assemble
from corpusmill.building.index_caches import clear_index_caches
from corpusmill.building.receipts import Shuffled
from corpusmill.building.resuming import check_output
from corpusmill.building.staging import LAUNCH, Staging
from corpusmill.concurrency import Result
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.names import MANIFEST, REPORT, STAGING
from corpusmill.errors import CorpusmillError
from corpusmill.shards.options import OutputOptions

_MOST_MOVES_IN_A_TASK = 250  # a few seconds' work
_FEWEST_TASKS = 16


def publish(
    staging: Staging, options: OutputOptions, shuffled: Sequence[Shuffled] | None = None
) -> str:
    """Removes the old manifest, moves the files in, puts the new manifest in, and gives the path.

    `shuffled` are the files of a global shuffle, if one was asked for, in place of the units' own.
    """
    _persist(staging, lambda: _finish(staging, _get_ready(staging, options, shuffled)))
    return str(staging.output)


@dataclass(frozen=True)
class SharedMoves:
    """In a store, a move is a copy. So all the workers make those, and `publish` only finishes."""

    staging: Staging
    options: OutputOptions

    def plan(self, shuffled: Sequence[Shuffled] | None) -> list[list[storage.Move]]:
        """Publishes up to the moves, and gives those as tasks."""

        def attempt() -> list[storage.Move]:
            ready = _get_ready(self.staging, self.options, shuffled)
            if ready and ready.moves:
                return ready.moves
            # Others have overtaken us, so no later step will mend or clear what we did since.
            _finish(self.staging, ready)
            return []

        moves = _persist(self.staging, attempt)
        count = max(math.ceil(len(moves) / _MOST_MOVES_IN_A_TASK), min(len(moves), _FEWEST_TASKS))
        return [moves[first::count] for first in range(count)]

    def move(self, moves: Sequence[storage.Move]) -> tuple[()]:
        with self.staging.writing():
            storage.move_files(self.staging.folder, self.staging.output, moves)
        return ()


def _persist(staging: Staging, attempt: Callable[[], Result]) -> Result:
    """A runner may start two attempts at once, and a store has no lock. So both take the same
    steps, and one that fails because the other has got further starts again from there.
    """
    with staging.writing():
        while True:
            stage = _stage(staging)
            try:
                return attempt()
            except (OSError, CorpusmillError):
                if _stage(staging) == stage:
                    raise


def _stage(staging: Staging) -> tuple[bool, ...]:
    """How far the attempts have got. Each part changes at most twice."""
    paths = staging.moves_path, staging.output / MANIFEST, staging.launch_path, staging.root
    return tuple(map(storage.exists, paths))


class _Ready(NamedTuple):
    moves: list[storage.Move]  # that are still to be made
    manifest: str


def _get_ready(
    staging: Staging, options: OutputOptions, shuffled: Sequence[Shuffled] | None
) -> _Ready | None:
    """All that comes before the moves. None if the dataset is already published."""
    sizes = None  # if we know them, the staging folder need not be listed
    if staging.is_open() and not storage.exists(staging.moves_path):
        sizes = _write_down(staging, options, shuffled)
    if not staging.is_open():  # asked again, since others may have finished in the meantime
        return None
    # What is stored counts, and another attempt may have written it.
    names = json.loads(storage.read_bytes(staging.moves_path))
    waiting = (
        sizes if sizes and sizes.keys() == {*names.values()} else storage.entries(staging.folder)
    )
    manifest = storage.read_bytes(staging.folder / MANIFEST).decode()
    return _Ready(_clear_the_way(staging, names, waiting, manifest), manifest)


def _finish(staging: Staging, ready: _Ready | None) -> None:
    output, folder = staging.output, staging.folder
    if ready:
        storage.move_files(folder, output, ready.moves)
        try:
            storage.write_atomically(output / MANIFEST, ready.manifest, via=folder)
        except FileNotFoundError:
            # The other attempt has tidied up, and we may have undone its last step.
            storage.write_atomically(output / MANIFEST, ready.manifest)
        storage.delete(staging.launch_path)  # from here on, a retry only tidies up
    storage.delete_folder(staging.root, only_if=staging.has_no_launch)


def _write_down(
    staging: Staging, options: OutputOptions, shuffled: Sequence[Shuffled] | None
) -> dict[str, int | None]:
    """Stages the manifest and the list of moves. Gives the size of each staged file."""
    manifest, names = assemble(staging, options, shuffled)
    if staging.is_guest:
        _check_output_again(staging, manifest, overwrite=options.overwrite)
    ownership.refuse_foreign_files(staging.output, manifest.output_format)
    ownership.claim(staging.output, names)
    storage.write_atomically(staging.folder / MANIFEST, manifest.to_json())
    if staging.source_note:
        notes, build = staging.source_note
        storage.write_atomically(notes / manifest.identity, build, via=staging.folder)
    storage.write_atomically(staging.moves_path, json.dumps(names))
    return {names[file.name]: file.bytes for file in manifest.all_files}


def _check_output_again(staging: Staging, manifest: Manifest, *, overwrite: bool) -> None:
    """A user's pipeline holds no lock, so the command may have started or ended a build since."""
    if storage.exists(staging.root / LAUNCH):  # it is running, or it was interrupted
        with ownership.locked(staging.output):
            pass
    if _published(staging) not in (None, manifest.to_json()):
        check_output(staging.output, manifest.output_format, overwrite=overwrite)


def _published(staging: Staging) -> str | None:
    with suppress(FileNotFoundError):
        return storage.read_bytes(staging.output / MANIFEST).decode(errors="replace")
    return None


def _clear_the_way(
    staging: Staging, staged_names: dict[str, str], waiting: dict[str, int | None], text: str
) -> list[storage.Move]:
    """Removes the old dataset, and gives the moves to be made. `waiting` has the staged sizes."""
    if staging.moves_path.name in waiting and waiting.keys().isdisjoint(staged_names.values()):
        return []  # the way was cleared before the first move, and all have been made
    output, folder, placed = staging.output, staging.folder, storage.entries(staging.output)
    for name, staged in staged_names.items():
        if staged not in waiting and name not in placed:
            raise CorpusmillError(f"{folder / staged} has vanished. Run the same command again.")
    if _published(staging) not in (None, text):
        storage.delete(output / MANIFEST)
        # If that was the other attempt's new manifest, nothing waits now, and we put it back.
        waiting = storage.entries(folder)
    clear_index_caches(output)
    if REPORT in placed and ownership.is_our_report(
        output / REPORT
    ):  # it describes the old dataset
        storage.delete(output / REPORT)
    if placed.keys() - staged_names.keys() - {STAGING}:  # only to save listing a store again
        storage.delete_files(output, ownership.owned_files(output) - staged_names.keys())
    pairs = staged_names.items()
    return [
        storage.Move(staged, name, waiting[staged]) for name, staged in pairs if staged in waiting
    ]
