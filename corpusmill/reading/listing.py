"""From what --input names to the files that will be read, and an account of all the others."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from corpusmill.batch import TRAIN
from corpusmill.errors import InputError
from corpusmill.reading.built_text import files_beside_built_text
from corpusmill.reading.companions import set_companions_aside
from corpusmill.reading.files import find_files
from corpusmill.reading.input_file import InputFile, OwnOutput, for_each_file, short_names
from corpusmill.reading.options import InputOptions
from corpusmill.reading.splits import other_splits

COMPANIONS_NAMED = 1000  # in a manifest

_POINTER_SIZES = range(50, 1024)  # the format's own upper limit
_POINTER = re.compile(rb"(\xef\xbb\xbf)?version https://(git-lfs|hawser)\.github\.com/spec/v1\s+\w")


@dataclass(frozen=True)
class Listing:
    files: Sequence[InputFile]
    hidden: int  # files and markers that folders held
    companions: Mapping[str, str]  # each one's kind, by its path

    def __add__(self, other: "Listing") -> "Listing":
        files, companions = [*self.files, *other.files], {**self.companions, **other.companions}
        return Listing(files, self.hidden + other.hidden, companions)

    def without(self, kinds: Mapping[str, str]) -> "Listing":
        files = [file for file in self.files if file.path not in kinds] if kinds else self.files
        return Listing(files, self.hidden, {**kinds, **self.companions})

    def summary(self) -> dict[str, Any]:
        """For the manifest, which holds no absolute path."""
        summary: dict[str, Any] = {"files": len(self.files), "files_skipped": self.hidden}
        if kinds := self.companions:
            # A folder may have a picture for each row, and those must not crowd out the rest.
            paths = sorted(kinds, key=lambda path: kinds[path] in ("picture", "media"))
            names = short_names([*paths, *(file.path for file in self.files)])
            named = zip(names, paths[:COMPANIONS_NAMED], strict=False)
            summary["companions"] = len(kinds)
            summary["companion_kinds"] = {name: kinds[path] for name, path in named}
            if count := sum(kind.endswith(" split") for kind in kinds.values()):
                summary["in_other_splits"] = count
        return summary


def list_input(
    names: Sequence[str],
    options: InputOptions,
    output: OwnOutput | None = None,
    split: str | None = TRAIN,
) -> Listing:
    """A folder that has the `split` gives no other. None reads them all."""
    files, hidden = find_files(names, output)
    _refuse_lfs_pointers(files)
    ours = files_beside_built_text(files, names)
    files = [file for file in files if file.path not in ours]
    data, companions = set_companions_aside(files, options)
    return Listing(data, hidden, ours | companions).without(
        other_splits(data, split) if split else {}
    )


def _refuse_lfs_pointers(files: Sequence[InputFile]) -> None:
    small = [file for file in files if file.size in _POINTER_SIZES]
    heads = for_each_file(lambda file: file.head(64), small)
    found = [file.path for file, head in zip(small, heads, strict=True) if _POINTER.match(head)]
    if found:
        more = f" So are {len(found) - 1:,} more files." if found[1:] else ""
        raise InputError(
            f"{found[0]}: a Git LFS pointer, in place of a file that was not downloaded.{more} "
            "Run `git lfs pull` in the repository."
        )
