"""Leaving out the tables that a download has about its data, such as statistics and authors."""

import re
from collections.abc import Sequence
from itertools import islice

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import NO_FIELD, NoFieldError
from corpusmill.reading.formats.tables import Delimited
from corpusmill.reading.input_file import InputFile
from corpusmill.reading.input_format import ObjectFormat
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Slice

_NAME = re.compile(
    r"(?<![a-z])(stats?|statistics|summary|counts?|authors?|contributors?|meta(data)?|info|index"
    r"|catalog(ue)?|manifest|labels?|class(es)?|categor(y|ies)|sources?|urls|schema|vocab|licen[cs]es?"
    r")(?![a-z])|统计|作者|目录|索引|标签|类别"
)
_MOST, _ROWS_TO_JUDGE_BY = 200, 100


def side_files(files: Sequence[InputFile], reader: Reader) -> dict[str, str]:
    """Those whose name says so and that lack the text field, if the largest other file has it."""
    named = [
        file
        for file in files
        if file.in_folder and _NAME.search(file.inner_path.rpartition("/")[2].lower())
    ]
    named = [f for f in named if isinstance(reader.format_of(f.path), ObjectFormat | Delimited)]
    if not 0 < len(named) <= min(_MOST, len(files) - 1):
        return {}
    if _lacks_field(max({*files} - {*named}, key=lambda file: (file.size, file.path)), reader):
        return {}
    return {file.path: "metadata" for file in named if _lacks_field(file, reader)}


def _lacks_field(file: InputFile, reader: Reader) -> bool:
    try:
        with reader.open(Slice.whole(file), peek=True) as source:
            rows = [*islice(reader.read(source), _ROWS_TO_JUDGE_BY)]
    except InputError as error:  # any other is explained when the file is read
        return isinstance(error, NoFieldError)
    return bool(rows) and all(isinstance(row, Reject) and row.reason in NO_FIELD for row in rows)
