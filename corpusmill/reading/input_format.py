"""What an input format says of itself, and which format a file's name or first bytes point to."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import ClassVar

from corpusmill.articles import Articles
from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading import formats
from corpusmill.reading.chunks import suffix_of
from corpusmill.reading.encoding import has_byte_newlines
from corpusmill.reading.fields import Item, Pick, Wanted
from corpusmill.reading.options import InputOptions
from corpusmill.reading.source import Article, Slice, Source

_UNPACK = "an archive. Unpack it, and pass the folder to --input."
_LEAVE_OUT = "Pass its folder to --input, and it is left out."
_REFUSED_SUFFIXES = {  # unless a format has them
    **dict.fromkeys([".zip", ".tar", ".tgz", ".tbz2", ".txz", ".7z", ".rar"], _UNPACK),
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "a spreadsheet. Save it as UTF-8 CSV."),
    ".wat": "a crawl's metadata. Pass its WARC or WET files instead.",
    ".tfrecord": "a shard of a dataset, not text. Move it out of --input.",
}
_REFUSED_CONTENT = {
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{257}ustar(\x00| {2}\x00)": _UNPACK,
    rb"\x1f\x8b": "gzip data. Name it .gz, or unpack it.",
    rb"BZh[1-9]1AY&SY": "bzip2 data. Name it .bz2, or unpack it.",
    rb"\xfd7zXZ": "xz data. Name it .xz, or unpack it.",
    rb"\x28\xb5\x2f\xfd": "Zstandard data. Name it .zst, or unpack it.",
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a.{,7}[^ -~]": f"a picture, not text. {_LEAVE_OUT}",
    rb"%PDF-\d\.\d[\r\n]": "a PDF file. Extract its text, or leave it out of --input.",
}


class InputFormat(ABC):
    """Every build imports every format's module, so one should import a slow library lazily."""

    suffixes: ClassVar[Sequence[str]] = ()  # of the files that are in it, unless --format is given
    is_binary: ClassVar[bool] = False  # so --encoding does not apply
    holds_pages: ClassVar[bool] = False  # whose main text is slow to find, and needs an extra
    has_fields: ClassVar[bool] = True  # other than the text, such as a URL
    # To advise a user whose file is misnamed: a pattern of its first bytes, and what to say.
    magic: ClassVar[tuple[bytes, str] | None] = None
    opening: ClassVar[re.Pattern[bytes] | None] = None  # the same, for one named as plain text

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def read(self, source: Source) -> Iterator[Article | Reject]:
        """Each article comes from `source.article`, which also takes its fields by name."""

    def read_in_bulk(self, source: Source) -> Iterator[Articles | Article | Reject]:
        """Gives the articles of `read`, many at a time if it can."""
        return self.read(source)

    def read_small_files(
        self, parts: Sequence[Slice], options: InputOptions, first: int
    ) -> Articles | None:
        """All their articles, or None to have the files read one by one.

        `first` is the number of the first part among its unit's.
        """
        return None

    def has_one_value_a_line(self, source: Source) -> bool:
        return False

    def cut_points(self, source: Source, grain: int) -> Sequence[int]:
        """Offsets in a file where a unit may begin. For lines, any will do: one every `grain`."""
        by_line = self.has_one_value_a_line(source) and has_byte_newlines(source.options.codec)
        return range(grain, source.part.file.size - grain, grain) if by_line else []


class ObjectFormat(InputFormat):
    """A format whose rows are objects, in which a task may also find a label or a dialogue."""

    @abstractmethod
    def read_objects(
        self, source: Source, pick: Pick[Item], wanted: Wanted
    ) -> Iterator[Item | Reject]:
        """Gives what `pick` makes of each row. Fields that are not `wanted` may be left out."""

    def read(self, source: Source) -> Iterator[Article | Reject]:
        return self.read_objects(source, source.pick_article, Wanted(source.options.fields))


@cache
def formats_by_name() -> Mapping[str, InputFormat]:
    found = {}
    for name, place in formats.FORMATS.items():
        module, _, kind = place.rpartition(".")
        found[name] = getattr(import_module(f"{formats.__name__}.{module}"), kind)(name)
    return found


@cache
def names_by_suffix() -> Mapping[str, str]:
    return {suffix: name for name, each in formats_by_name().items() for suffix in each.suffixes}


def format_of(path: str, options: InputOptions) -> InputFormat:
    """
    >>> [format_of(name, InputOptions()).name for name in ("news.CSV.gz", "wiki_00", "a.txt")]
    ['csv', 'jsonl', 'text']
    >>> format_of("a.txt", InputOptions(columns="text,label")).name
    'tsv'
    """
    suffix = suffix_of(path)
    name = names_by_suffix().get(suffix)
    if not name and suffix in _REFUSED_SUFFIXES:
        raise InputError(f"{path}: {_REFUSED_SUFFIXES[suffix]}")
    if name == "text" and (options.columns or options.delimiter):
        name = "tsv"
    return formats_by_name()[options.format or name or "jsonl"]


def refuse_binary(path: str, head: bytes) -> None:
    """Name a well-known kind of binary file whose extension did not give it away."""
    any_magic, advice_by_magic = _known_content()
    if any_magic.match(head):
        for magic, advice in advice_by_magic.items():
            if re.match(magic, head, re.DOTALL):
                raise InputError(f"{path}: {advice}")


@cache
def _known_content() -> tuple[re.Pattern[bytes], Mapping[bytes, str]]:
    advice = _REFUSED_CONTENT | dict(filter(None, (e.magic for e in formats_by_name().values())))
    return re.compile(b"|".join(advice), re.DOTALL), advice
