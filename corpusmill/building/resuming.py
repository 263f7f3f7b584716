"""The launcher's part in staging: taking over what an earlier run left, and tidying up."""

import json
from contextlib import suppress

from corpusmill import storage
from corpusmill.building.assembly import check_shards
from corpusmill.building.ownership import listed_files, locked, owned_files, refuse_foreign_files
from corpusmill.building.receipts import Receipt
from corpusmill.building.staging import KEPT, Staging
from corpusmill.dataset.manifest import read_manifest
from corpusmill.dataset.names import MANIFEST, STAGING
from corpusmill.errors import CorpusmillError, UsageError
from corpusmill.shards.options import OutputOptions
from corpusmill.storage import Location


def check_output(output: Location, output_format: str, *, overwrite: bool) -> None:
    try:
        if MANIFEST in storage.entries(output) and not overwrite:
            read_manifest(output)  # a stranger's manifest.json gets its own message
            raise UsageError(f"{output} already holds a dataset. Pass --overwrite to replace it.")
        refuse_foreign_files(output, output_format)
    except OSError as error:
        raise UsageError(
            f"{output}: {storage.reason(error)}. Check --output, and access to it."
        ) from None


def prepare(staging: Staging) -> set[int]:
    """Take the folder over, clear stale work, and return the finished units."""
    staging.begin()
    with staging.writing():
        for name, size in storage.entries(staging.root).items():
            if size is None and name != staging.run:
                storage.delete_folder(staging.root / name)
        _take_back_moves(staging)
        finished = _keep_only_finished_units(staging)
        storage.make_folder(staging.progress_folder)
    return finished


def _keep_only_finished_units(staging: Staging) -> set[int]:
    storage.delete_folder(staging.progress_folder)
    sizes = storage.entries(staging.folder)
    finished = {each.unit: each for each in staging.receipts() if _is_intact(each, sizes)}
    keep = {staging.receipt_path(unit).name for unit in finished}
    keep.update(name for receipt in finished.values() for name in receipt.file_names)
    stale = [name for name in sizes.keys() - keep if not name.endswith(KEPT)]
    storage.delete_files(staging.folder, [name for name in stale if sizes[name] is not None])
    return set(finished)


def _take_back_moves(staging: Staging) -> None:
    """Undo publishing that was cut short, so that its units count as finished."""
    placed, waiting = storage.entries(staging.output), storage.entries(staging.folder)
    if staging.moves_path.name in waiting and MANIFEST not in placed:
        moves = json.loads(storage.read_bytes(staging.moves_path))
        moved = [name for name, staged in moves.items() if staged not in waiting and name in placed]
        back = [storage.Move(name, moves[name], placed[name]) for name in moved]
        storage.move_files(staging.output, staging.folder, back)


def _is_intact(receipt: Receipt, sizes: dict[str, int | None]) -> bool:
    return all(name in sizes for name in receipt.file_names) and all(
        sizes[file.name] == file.bytes for file in receipt.sized_files
    )


def remove_if_useless(staging: Staging, options: OutputOptions, *, input_is_bad: bool) -> None:
    """After a failure, leave nothing behind that a later run has no use for.

    With `input_is_bad`, an input file must be mended, and then all the work starts afresh.
    """
    output = staging.output
    with suppress(OSError, CorpusmillError):
        launch = staging.current_launch()
        if launch is None or _is_published(staging):
            storage.delete_folder(staging.folder)
        elif launch != staging.launch:
            return  # its job may be running on a cluster
        elif not _can_be_resumed(staging, options, input_is_bad=input_is_bad):
            storage.delete_folder(staging.folder)
        elif not storage.exists(staging.moves_path):
            _keep_only_finished_units(staging)
        runs = [name for name, size in storage.entries(staging.root).items() if size is None]
        has_runs = any(storage.entries(staging.root / name) for name in runs)
        if not has_runs and owned_files(output) <= listed_files(output):
            storage.delete_folder(staging.root)


def _can_be_resumed(staging: Staging, options: OutputOptions, *, input_is_bad: bool) -> bool:
    receipts = staging.receipts()
    if not any(receipt.shards for receipt in receipts):
        return False
    if len(receipts) < receipts[0].unit_count:
        return not input_is_bad
    try:  # Too many rejects are no bar, since a run with a higher limit goes on from here.
        check_shards(staging, receipts, options.num_shards)
    except CorpusmillError:
        return False
    return True


def abandon(output: Location) -> None:
    """Remove all that an unfinished build left beside a dataset that is to stay."""
    with locked(output), storage.explaining_writes(output):
        storage.delete_files(output, owned_files(output) - listed_files(output))
        storage.delete_folder(output / STAGING)


def _is_published(staging: Staging) -> bool:
    with suppress(FileNotFoundError):
        return storage.read_bytes(staging.folder / MANIFEST) == storage.read_bytes(
            staging.output / MANIFEST
        )
    return False
