"""From what --input names to the files that will be read, and an account of all the others.

This is above `reading`, since some input is a dataset of ours, whose manifest says what is data.
"""

import re
from collections.abc import Sequence

from corpusmill.batch import TRAIN
from corpusmill.curating.exclusion import EvaluationSet, TextForm, evaluation_sets
from corpusmill.dataset.built_text import files_beside_built_text
from corpusmill.errors import InputError, UsageError
from corpusmill.reading.companions import set_companions_aside, side_files
from corpusmill.reading.evaluation_sets import for_exclude, values_in
from corpusmill.reading.files import find_files
from corpusmill.reading.input_file import InputFile, OwnOutput, for_each_file
from corpusmill.reading.input_plan import InputPlan, Listing, plan_files
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import ArticleReader, Reader
from corpusmill.reading.screening import check_encodings
from corpusmill.reading.splits import other_splits

_POINTER_SIZES = range(50, 1024)  # the format's own upper limit
_POINTER = re.compile(rb"(\xef\xbb\xbf)?version https://(git-lfs|hawser)\.github\.com/spec/v1\s+\w")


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


def plan_input(
    names: Sequence[str],
    reader: Reader,
    *,
    num_shards: int | None = None,
    output: OwnOutput | None = None,
) -> InputPlan:
    listing = list_input(names, reader.options, output)
    return plan_files(listing.without(side_files(listing.files, reader)), reader, num_shards)


def read_evaluation_sets(
    names: Sequence[str], rewrite: TextForm | None = None
) -> list[EvaluationSet]:
    """Reads the files that --exclude names."""
    reader = ArticleReader(InputOptions())
    try:
        listing = list_input(names, reader.options, split=None)
        reader.check_formats(listing.files)
        check_encodings(InputPlan(reader, listing, []))
    except (InputError, UsageError) as error:
        raise for_exclude(str(error)) from None
    rows = ((file.path, values_in(file, reader)) for file in listing.files)
    return evaluation_sets(rows, rewrite)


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
