"""An export's folder. Its files are staged and then moved in, and replace only an earlier export.

OUTPUT/
    corpus-00000-of-00002.parquet, validation-..., and the tokenizer's files
    .huggingface.yaml         for Parquet
    .corpusmill-export.json   what it was made from, and its files. It is written last.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from corpusmill import storage
from corpusmill.building.ownership import claim, locked, owned_files, refuse_foreign_files
from corpusmill.dataset.names import CARD, EXPORT, MANIFEST, STAGING, is_dataset_file
from corpusmill.errors import UsageError
from corpusmill.storage import Location

_STAGED = "export"  # in the staging folder


@contextmanager
def staging_for(output: Location, output_format: str, *, overwrite: bool) -> Iterator[Location]:
    with storage.explaining_writes(output), locked(output):
        found, staged = storage.entries(output), storage.entries(output / STAGING)
        if MANIFEST in found or any(size is None and n != _STAGED for n, size in staged.items()):
            raise UsageError(f"{output} holds a dataset or its build. Choose another --output.")
        if EXPORT in found and not overwrite:
            raise UsageError(f"{output} already holds an export. Pass --overwrite to replace it.")
        folder = output / STAGING / _STAGED
        storage.delete_folder(folder)
        storage.make_folder(folder)
        try:
            claim(output, _listed_files(output))
            refuse_foreign_files(output, output_format)
            yield folder
        finally:
            # Files that no export lists are of one that was cut short. Their claim must stay.
            is_whole = owned_files(output) <= _listed_files(output)
            storage.delete_folder(output / STAGING if is_whole else folder)


def publish(
    output: Location, moves: Sequence[storage.Move], description: Mapping[str, Any]
) -> None:
    folder, old = output / STAGING / _STAGED, owned_files(output)
    claim(output, [move.new_name for move in moves])
    storage.delete_files(output, [EXPORT, *old & {CARD}])
    storage.delete_files(output, old)
    # The card comes last, so that `datasets` never takes a part for the whole.
    storage.move_files(folder, output, [move for move in moves if move.new_name != CARD])
    storage.move_files(folder, output, [move for move in moves if move.new_name == CARD])
    document = {**description, "files": [move.new_name for move in moves]}
    storage.write_atomically(output / EXPORT, json.dumps(document, indent=1) + "\n", via=folder)


def _listed_files(output: Location) -> set[str]:
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
        return {*filter(is_dataset_file, json.loads(storage.read_bytes(output / EXPORT))["files"])}
    return set()
