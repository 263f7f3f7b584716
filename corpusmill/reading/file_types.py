"""What a file's name says about its format and compression."""

import re
from functools import lru_cache

from corpusmill.errors import InputError
from corpusmill.reading.options import Format, InputOptions

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd"}
_FORMATS: dict[str, Format] = {
    ".txt": "text",
    ".text": "text",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".arrow": "arrow",
    ".arrows": "arrow",
    ".feather": "arrow",
    ".wet": "wet",
}
TABLES = "csv", "tsv"
COLUMNAR = "parquet", "arrow"
BINARY = *COLUMNAR, "wet", "pickle"  # --encoding does not apply to these

_UNPACK = "an archive. Unpack it, and pass the folder to --input."
_LEAVE_OUT = "Pass its folder to --input, and it is left out."
_REFUSED_SUFFIXES = {
    **dict.fromkeys([".zip", ".tar", ".tgz", ".tbz2", ".txz", ".7z", ".rar"], _UNPACK),
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "a spreadsheet. Save it as UTF-8 CSV."),
    **dict.fromkeys([".warc", ".wat"], "a crawl's pages or metadata. Pass its WET files instead."),
    ".tfrecord": "a shard of a dataset, not text. Move it out of --input.",
}
_REFUSED_CONTENT = {
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{257}ustar(\x00| {2}\x00)": _UNPACK,
    rb"\x1f\x8b": "gzip data. Name it .gz, or unpack it.",
    rb"BZh[1-9]1AY&SY": "bzip2 data. Name it .bz2, or unpack it.",
    rb"\xfd7zXZ": "xz data. Name it .xz, or unpack it.",
    rb"\x28\xb5\x2f\xfd": "Zstandard data. Name it .zst, or unpack it.",
    rb"PAR1\x15": "Parquet data. Pass --format parquet.",
    rb"ARROW1\0\0|\xff{4}..\0\0": "Arrow data. Pass --format arrow.",
    rb"WARC/1\.\d\r\nWARC-": "a web archive. Pass --format wet, if it is Common Crawl's text.",
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a.{,7}[^ -~]": f"a picture, not text. {_LEAVE_OUT}",
    rb"%PDF-\d\.\d[\r\n]": "a PDF file. Extract its text, or leave it out of --input.",
}
_ANY_REFUSED_CONTENT = re.compile(b"|".join(_REFUSED_CONTENT), re.DOTALL)


def _suffixes(path: str) -> tuple[str, str]:
    """The last two, in lower case. `Path` is too slow for millions of files."""
    start = path.find(".", path.rfind("/") + 2)
    return _last_two(path[start:]) if start > 0 else ("", "")


@lru_cache
def _last_two(suffixes: str) -> tuple[str, str]:
    *_, inner, last = suffixes.lower().split(".")
    return inner and f".{inner}", f".{last}"


def suffix_of(path: str) -> str:
    """The one before any of compression."""
    inner, last = _suffixes(path)
    return inner if last in _COMPRESSIONS else last


def compression_of(path: str) -> str | None:
    return _COMPRESSIONS.get(_suffixes(path)[1])


def format_of(path: str, options: InputOptions) -> Format:
    """
    >>> [format_of(name, InputOptions()) for name in ("news.CSV.gz", "wiki_00", "a.txt")]
    ['csv', 'jsonl', 'text']
    >>> format_of("a.txt", InputOptions(columns="text,label"))
    'tsv'
    """
    suffix = suffix_of(path)
    if suffix in _REFUSED_SUFFIXES and not (suffix == ".warc" and options.format == "wet"):
        raise InputError(f"{path}: {_REFUSED_SUFFIXES[suffix]}")
    if options.format:
        return options.format
    name = _FORMATS.get(suffix, "jsonl")
    return "tsv" if name == "text" and (options.columns or options.delimiter) else name


def refuse_binary(path: str, head: bytes) -> None:
    """Name a well-known kind of binary file whose extension did not give it away."""
    if _ANY_REFUSED_CONTENT.match(head):
        for signature, advice in _REFUSED_CONTENT.items():
            if re.match(signature, head, re.DOTALL):
                raise InputError(f"{path}: {advice}")
