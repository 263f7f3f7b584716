"""What a file's name says about its format and compression."""

import re

from corpusmill.errors import InputError
from corpusmill.settings import Format

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd"}
_FORMATS: dict[str, Format] = {
    ".txt": "text",
    ".text": "text",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
}

_UNPACK = "an archive. Unpack it, and pass the folder to --input."
_REFUSED_SUFFIXES = {
    **dict.fromkeys([".zip", ".tar", ".tgz", ".tbz2", ".txz", ".7z", ".rar"], _UNPACK),
    **dict.fromkeys([".xlsx", ".xls", ".ods"], "a spreadsheet. Save it as UTF-8 CSV."),
    ".tfrecord": "a shard of a dataset, not text. Move it out of --input.",
}
_REFUSED_CONTENT = {
    rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{257}ustar(\x00| {2}\x00)": _UNPACK,
    rb"\x1f\x8b": "gzip data. Name it .gz, or unpack it.",
    rb"BZh[1-9]1AY&SY": "bzip2 data. Name it .bz2, or unpack it.",
    rb"\xfd7zXZ": "xz data. Name it .xz, or unpack it.",
    rb"\x28\xb5\x2f\xfd": "Zstandard data. Name it .zst, or unpack it.",
    rb"PAR1\x15": "Parquet data. Pass --format parquet.",
}


def _suffixes(path: str) -> tuple[str, str]:
    """The last two, in lower case. `Path` is too slow for millions of files."""
    parts = path[path.rfind("/") + 2 :].lower().rsplit(".", 2)
    return f".{parts[-2]}" if len(parts) > 2 else "", f".{parts[-1]}" if len(parts) > 1 else ""


def suffix_of(path: str) -> str:
    """The one before any of compression."""
    inner, last = _suffixes(path)
    return inner if last in _COMPRESSIONS else last


def compression_of(path: str) -> str | None:
    return _COMPRESSIONS.get(_suffixes(path)[1])


def format_of(path: str, chosen: Format | None) -> Format:
    """
    >>> format_of("news.CSV.gz", None), format_of("wiki_00", None), format_of("a.txt", "tsv")
    ('csv', 'jsonl', 'tsv')
    """
    suffix = suffix_of(path)
    if suffix in _REFUSED_SUFFIXES:
        raise InputError(f"{path}: {_REFUSED_SUFFIXES[suffix]}")
    return chosen or _FORMATS.get(suffix, "jsonl")


def refuse_binary(path: str, head: bytes) -> None:
    """Name a well-known kind of binary file whose extension did not give it away."""
    for signature, advice in _REFUSED_CONTENT.items():
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"{path}: {advice}")
