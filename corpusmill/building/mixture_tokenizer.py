"""The copy of its sources' tokenizer that a mixture's folder has, for `AutoTokenizer`."""

import json
from collections.abc import Mapping
from contextlib import suppress

from corpusmill import storage
from corpusmill.dataset.names import RECIPE_STATE, VOCABULARIES
from corpusmill.errors import UsageError
from corpusmill.storage import Location

_COPIED = "copied.json"  # in the recipe's state: the names of the files that are ours to replace


def refuse_foreign_tokenizer(output: Location, files: Mapping[str, bytes]) -> None:
    for name in sorted(files.keys() & storage.entries(output).keys() - _copied(output)):
        if storage.read_bytes(output / name) != files[name]:
            raise UsageError(
                f"{output / name} is in the way of the mixture's tokenizer, and corpusmill did not "
                "write it. Move it, or choose another output."
            )


def copy_tokenizer(output: Location, files: Mapping[str, bytes]) -> None:
    refuse_foreign_tokenizer(output, files)
    state, old, found = output / RECIPE_STATE, _copied(output), storage.entries(output)
    storage.delete_files(output, old - files.keys())
    if old != files.keys():
        storage.make_folder(state)
        storage.write_atomically(state / _COPIED, json.dumps([*files]))
    for name, content in files.items():
        if name not in found or storage.read_bytes(output / name) != content:
            storage.write_pieces_atomically(output / name, [content], via=state)


def _copied(output: Location) -> set[str]:
    with suppress(FileNotFoundError, ValueError, TypeError):
        return {*VOCABULARIES} & {*json.loads(storage.read_bytes(output / RECIPE_STATE / _COPIED))}
    return set()
