"""Many small files of plain JSON lines, read as one. Opening each as a `Source` costs far more."""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from corpusmill.arrays import codes_of, offsets_of
from corpusmill.articles import Articles, Origins
from corpusmill.reading.chunks import CHUNK_BYTES
from corpusmill.reading.file_types import compression_of, format_of
from corpusmill.reading.formats.json_text import plain_texts
from corpusmill.reading.options import InputOptions
from corpusmill.reading.source import Slice
from corpusmill.storage import Status


def neighbours(parts: Sequence[Slice]) -> Iterator[Sequence[Slice]]:
    """Runs that fit a chunk together. A larger part is a run by itself."""
    first = size = 0
    for index, part in enumerate(parts):
        if index > first and size + part.file.size > CHUNK_BYTES:
            yield parts[first:index]
            first, size = index, 0
        size += part.file.size
    yield parts[first:]


def read_small_files(parts: Sequence[Slice], options: InputOptions, first: int) -> Articles | None:
    """None if anything is out of the ordinary, which reading them one by one then explains.

    `first` is the number of the first part among its unit's.
    """
    if len(parts) < 2 or len(options.fields) > 1 or options.codec != "utf-8" or options.rows_field:
        return None
    contents = []
    for (path, size, revision, _), _, _ in parts:
        if path[0] != "/" or compression_of(path) or format_of(path, options) != "jsonl":
            return None
        try:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                contents.append(os.read(descriptor, size + 1))
                status = Status.of_local(os.fstat(descriptor))
            finally:
                os.close(descriptor)
        except OSError:
            return None
        if len(contents[-1]) != size or status != (size, revision):
            return None
    data = np.frombuffer(b"\n".join([*contents, b""]), np.uint8)
    name, limit = codes_of(options.fields[0]), options.max_article_bytes
    codes, offsets, numbers, others, line_starts = plain_texts(data, name, limit)
    if len(others):
        return None
    first_lines = line_starts.searchsorted(offsets_of([len(each) + 1 for each in contents]))
    files = first_lines.searchsorted(numbers, "right") - 1
    return Articles(codes, offsets, Origins(first + files, numbers - first_lines[files] + 1))
