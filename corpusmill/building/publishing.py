"""Moving a finished build into place. It may be killed or retried at any point."""

import json
from collections.abc import Sequence
from contextlib import suppress

from corpusmill.building.assembly import assemble
from corpusmill.building.ownership import (
    claim,
    is_our_report,
    locked,
    owned_files,
    refuse_foreign_files,
)
from corpusmill.building.receipts import Written
from corpusmill.building.resuming import check_output
from corpusmill.building.staging import LAUNCH, Staging
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.names import MANIFEST, REPORT
from corpusmill.errors import CorpusmillError
from corpusmill.settings import OutputOptions
from corpusmill.storage import (
    delete,
    delete_folder,
    entries,
    in_parallel,
    move,
    read_bytes,
    write_atomically,
)


def publish(
    staging: Staging, options: OutputOptions, shuffled: Sequence[Written] | None = None
) -> None:
    """Remove the old manifest, move the files in, and put the new manifest in last.

    `shuffled` are the files of a global shuffle, which take the place of the units' own.

    A runner may start two attempts at once, and a store has no lock. So both take the same steps,
    and one that fails because the other has got further starts again from there.
    """
    with staging.writing():
        while True:
            stage = _stage(staging)
            try:
                return _attempt(staging, options, shuffled)
            except (OSError, CorpusmillError):
                if _stage(staging) == stage:
                    raise


def _stage(staging: Staging) -> tuple[bool, ...]:
    """How far the attempts have got. Each part changes at most twice."""
    paths = staging.moves_path, staging.output / MANIFEST, staging.launch_path, staging.root
    return tuple(path.exists() for path in paths)


def _attempt(staging: Staging, options: OutputOptions, shuffled: Sequence[Written] | None) -> None:
    output, folder = staging.output, staging.folder
    if staging.is_open():
        if not staging.moves_path.exists():
            manifest, moves = assemble(staging, options, shuffled)
            if staging.is_guest:
                _check_output_again(staging, manifest, overwrite=options.overwrite)
            refuse_foreign_files(output, manifest.output_format)
            claim(output, moves)
            write_atomically(folder / MANIFEST, manifest.to_json())
            write_atomically(staging.moves_path, json.dumps(moves))
        text = read_bytes(folder / MANIFEST).decode()
        _move_in(staging, json.loads(read_bytes(staging.moves_path)), text)
        try:
            write_atomically(output / MANIFEST, text, via=folder)
        except FileNotFoundError:
            # The other attempt has tidied up, and we may have undone its last step.
            write_atomically(output / MANIFEST, text)
        delete(staging.launch_path)  # from here on, a retry only tidies up
    delete_folder(staging.root)


def _check_output_again(staging: Staging, manifest: Manifest, *, overwrite: bool) -> None:
    """A user's pipeline holds no lock, so the command may have started or ended a build since."""
    if (staging.root / LAUNCH).exists():  # it is running, or it was interrupted
        with locked(staging.output):
            pass
    if _published(staging) not in (None, manifest.to_json()):
        check_output(staging.output, manifest.output_format, overwrite=overwrite)


def _published(staging: Staging) -> str | None:
    with suppress(FileNotFoundError):
        return read_bytes(staging.output / MANIFEST).decode(errors="replace")
    return None


def _move_in(staging: Staging, moves: dict[str, str], text: str) -> None:
    output, folder = staging.output, staging.folder
    waiting, placed = entries(folder), entries(output)
    for name, staged in moves.items():
        if staged not in waiting and name not in placed:
            raise CorpusmillError(f"{folder / staged} has vanished. Run the same command again.")
    if _published(staging) not in (None, text):
        delete(output / MANIFEST)
    if REPORT in placed and is_our_report(output / REPORT):  # it describes the old dataset
        delete(output / REPORT)
    in_parallel(delete, [output / name for name in owned_files(output) - moves.keys()])

    def move_in(name: str) -> None:
        try:
            move(folder / moves[name], output / name)
        except OSError:
            if (folder / moves[name]).exists() or not (output / name).exists():
                raise  # or else the other attempt has moved it

    in_parallel(move_in, [name for name, staged in moves.items() if staged in waiting])
