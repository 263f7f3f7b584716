"""Telling a downloaded folder's data from its companions: a README, checksums, scripts, pictures.

A file is left out only when its name says what it is and, if data could have that name too, its
content agrees. One that might be either stops the run. A file that the user named is always read.
"""

import json
import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from corpusmill.batch import Reject
from corpusmill.errors import InputError, warn
from corpusmill.reading.chunks import compression_of, suffix_of
from corpusmill.reading.fields import NO_FIELD, NoFieldError, same_name
from corpusmill.reading.formats.tables import Delimited
from corpusmill.reading.input_file import InputFile, short_names
from corpusmill.reading.input_format import ObjectFormat, names_by_suffix
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import Reader
from corpusmill.reading.source import Slice
from corpusmill.sizes import MB

_LARGEST_NOTE = MB // 5  # the longest licences have a quarter of this
_LARGEST_METADATA = 10 * MB
_DOUBTFUL, _OF_THE_SITE = "doubtful", "site"
_BROWSERS_FOLDER = re.compile(r"_files/")  # what "Save page as" puts beside a page
_HAS_MARKUP = re.compile(rb"<(!doctype html|html|head|body|meta|div|p|h1)[\s>]", re.IGNORECASE)
_GLANCE_BYTES = 2048


def _by_suffix(**kinds: str) -> dict[str, str]:
    return {f".{suffix}": kind for kind, suffixes in kinds.items() for suffix in suffixes.split()}


# These are never data, unless a format has them.
_NEVER_TEXT = _by_suffix(
    picture="png jpg jpeg gif webp bmp ico svg tif tiff heic avif psd eps",
    media="mp3 wav flac ogg m4a mp4 mov avi mkv webm ttf otf woff woff2",
    script="pyc",
    checksums="md5 sha1 sha256 sha512 md5sum sha1sum sha256sum sha512sum sfv crc sig",
    metadata="lock cff torrent dvc",
)
# These are data only in a corpus of source code.
_SOURCE_CODE = _by_suffix(
    script="py ipynb sh bash zsh bat cmd ps1 r pl rb lua js ts css java scala go rs c cc cpp h",
    metadata="yaml yml toml cfg ini bib",
)
_DOCUMENTS = (".md", ".markdown", ".rst", ".html", ".htm", ".xml", ".tex")
_BINARY_DOCUMENTS = (".pdf", ".doc", ".docx", ".ppt", ".pptx", ".rtf", ".epub")
_UNFINISHED = (".incomplete", ".crdownload", ".aria2")
_PLAIN = ("", ".txt", ".text")
_ALSO_COMPANIONS = {".arrow", *_PLAIN, *_DOCUMENTS, *_BINARY_DOCUMENTS}  # even if a format has them

_FIXED_NAMES = re.compile(
    r"(?P<metadata>thumbs\.db|desktop\.ini|_(common_)?metadata|_(started|committed)_\d+"
    r"|(wet|warc|wat)\.paths(\.gz)?|dataset_(infos?|dict)\.json|manifest\.in)"
    r"|(?P<script>makefile|dockerfile)"
    r"|(?P<cache>cache-[0-9a-f]{16}(_\d+_of_\d+)?\.arrow)"  # what Dataset.map leaves: a copy
)
_QUALIFIER = (
    r"([-_. ](en|zh|cn|tw|hk|hans|hant|ja|jp|ko|fr|de|es|ru|eng|chinese|english|中文|first|lesser"
    r"|data|dataset|code|model|agreement|mit|apache|bsd|l?gpl|cc0?|by|sa|nc|nd|odc|odbl|v?\d\.\d))*"
)
_LICENCE = r"((data|dataset|code|model|mit)[-_])?(un)?licen[cs]e|copying|许可证?|许可协议"
_README = r"read[-_ ]?me|(数据集?|使用|文件)?说明(文档)?"
_OTHER_NOTES = (
    r"notices?|copyright|citation|change_?log|changes|contributing|contributors|authors|security"
    r"|code[-_]of[-_]conduct|acknowledge?ments|use[-_]policy|terms[-_]of[-_]use|disclaimer|todo"
    r"|version|(data(set)?|model)[-_]?card|datasheet|codeowners"
)
_NOTE = re.compile(
    rf"((?P<licence>{_LICENCE})|(?P<readme>{_README})|(?P<note>{_OTHER_NOTES}))"
    rf"{_QUALIFIER}(?P<rest>[-_. ].*)?"
)
_CHECKSUMS_NAME = re.compile(r"md5|sha-?\d|checksum|hash|sums|manifest|校验")
_CHECKSUM_LINE = re.compile(r"(.*[\s=:,])?[0-9a-fA-F]{32,128}([\s,].*)?")
_REQUIREMENT_LINE = re.compile(r"-.*|git\+.*|[\w.\[\],-]+ *([<>=!~;@#].*)?", re.ASCII)
_METADATA_NAME = re.compile(
    r"(.*[-_.])?(state|config(uration)?|meta(data)?|infos?|stats|statistics|schema|manifest"
    r"|croissant|datapackage|package|features|checksums?)"
)
_SIDE_FILE_NAME = re.compile(
    r"(?<![a-z])(stats?|statistics|summary|counts?|authors?|contributors?|meta(data)?|info|index"
    r"|catalog(ue)?|manifest|labels?|class(es)?|categor(y|ies)|sources?|urls|schema|vocab|licen[cs]es?"
    r")(?![a-z])|统计|作者|目录|索引|标签|类别"
)
_MOST_SIDE_FILES, _ROWS_TO_JUDGE_BY = 200, 100


def set_companions_aside(
    files: Sequence[InputFile], options: InputOptions
) -> tuple[list[InputFile], dict[str, str]]:
    """The files to read, and the kind of each other one, by its path."""
    kinds = {file.path: kind for file in files if (kind := _kind(file, options))}
    found = [file for file in files if file.in_folder]
    if options.format == "text":  # any file can be read as that, so a script may be an article
        kinds = _as_plain_text(found, kinds)
    kinds = _beside_pages(found, kinds, options)
    _warn_of_named([file for file in files if not file.in_folder], kinds)
    kinds = {file.path: kinds[file.path] for file in found if file.path in kinds}
    if doubtful := [path for path, kind in kinds.items() if kind == _DOUBTFUL]:
        raise InputError(
            f"{_listed(doubtful)}: may be data, or only a companion of the data. To leave such a "
            "file out, move it or pass a pattern that misses it, such as --input 'DIR/**/*.jsonl'. "
            "To read it, name it in --input, with its --format."
        )
    if len(kinds) == len(files):
        raise InputError(
            f"{_listed([*kinds])}: only companions of data are there, and no data. Check the path "
            "and the download. To read such a file, name it in --input, with its --format."
        )
    return [file for file in files if file.path not in kinds], kinds


def _as_plain_text(found: Sequence[InputFile], kinds: dict[str, str]) -> dict[str, str]:
    code = {file.path for file in found if _split_name(file)[1] in _SOURCE_CODE}
    others = sum(file.path not in kinds and file.path not in code for file in found)
    if len(code) > others:  # a corpus of code, of which READMEs are a part
        return {f.path: kinds[f.path] for f in found if _split_name(f)[1] in _NEVER_TEXT}
    return kinds | dict.fromkeys(code, _DOUBTFUL)


def _beside_pages(
    found: Sequence[InputFile], kinds: dict[str, str], options: InputOptions
) -> dict[str, str]:
    """A folder of pages has the rest of their site. In other data, a page may only describe it."""
    if options.format not in (None, "html"):
        return kinds
    formats = {file.path: names_by_suffix().get(suffix_of(file.path)) for file in found}
    data = [file for file in found if kinds.get(file.path) in (None, _DOUBTFUL)]
    pages = [file for file in data if formats[file.path] == "html"]
    if not pages and not options.format:
        return kinds
    others = [file for file in data if formats[file.path] not in (None, "html", "warc")]
    if not options.format and sum(f.size for f in others) > sum(f.size for f in pages):
        return kinds | dict.fromkeys((file.path for file in pages), _DOUBTFUL)
    kinds = dict(kinds)
    for file in data:
        if _BROWSERS_FOLDER.search(file.inner_path) or file.inner_path.endswith("robots.txt"):
            kinds[file.path] = _OF_THE_SITE
        elif formats[file.path] != "html" and (options.format or not formats[file.path]):
            is_page = compression_of(file.path) or _HAS_MARKUP.search(file.head(_GLANCE_BYTES))
            kinds.pop(file.path, None)
            if not (is_page and options.format):
                may_be_data = is_page or not (options.format or _split_name(file)[1])
                kinds[file.path] = _DOUBTFUL if may_be_data else _OF_THE_SITE
    return kinds


def _warn_of_named(named: Sequence[InputFile], kinds: dict[str, str]) -> None:
    """A shell turns `folder/*` into names, which the user may not have meant."""
    odd = [
        file.path for file in named if kinds.get(file.path) in ("readme", "licence", "checksums")
    ]
    if 0 < len(odd) < len(named):
        warn(f"{_listed(odd)}: read as data, since --input names it. A folder's would be left out.")


def _listed(paths: Sequence[str]) -> str:
    shown = [paths[0], *short_names(paths)[1:20]]
    return ", ".join(shown) + (f" and {len(paths) - 20:,} more" if paths[20:] else "")


def _split_name(file: InputFile) -> tuple[str, str]:
    name = file.path[file.path.rfind("/") + 1 :]
    stem, dot, suffix = name.rpartition(".")
    is_suffix = dot and not suffix.isdigit()  # not so in LICENSE-2.0
    return (stem, f".{suffix.lower()}") if is_suffix else (name, "")


def _kind(file: InputFile, options: InputOptions) -> str | None:
    """None for data."""
    stem, suffix = _split_name(file)
    has_format = suffix in names_by_suffix()
    if has_format and suffix not in _ALSO_COMPANIONS:
        return None
    if suffix in _UNFINISHED and file.in_folder:
        raise InputError(f"{file.path}: a download that has not finished. Finish it, or delete it.")
    if suffix in _NEVER_TEXT:
        return _NEVER_TEXT[suffix]
    if fixed := _FIXED_NAMES.fullmatch(stem.lower() + suffix):
        return fixed.lastgroup
    if suffix in _SOURCE_CODE:
        is_large = file.size > _LARGEST_NOTE and suffix in (".yaml", ".yml")  # some corpora are
        return _DOUBTFUL if is_large else _SOURCE_CODE[suffix]
    if suffix == ".json":
        return "metadata" if _is_metadata(file, stem, options) else None
    if kind := _note_kind(file, stem, suffix):
        return kind
    if suffix in _PLAIN and _CHECKSUMS_NAME.search(stem.lower()):
        return "checksums" if _all_lines(file, _CHECKSUM_LINE.fullmatch) else None
    if suffix == ".txt" and stem.lower().startswith("requirements"):
        return "script" if _all_lines(file, _REQUIREMENT_LINE.fullmatch) else None
    is_unread = suffix in _BINARY_DOCUMENTS or (suffix in _DOCUMENTS and not options.format)
    return _DOUBTFUL if is_unread and not has_format else None


def _note_kind(file: InputFile, stem: str, suffix: str) -> str | None:
    """`README.md` is a note. `notice.txt` and `license_plates.txt` are data."""
    is_document = suffix in _DOCUMENTS or suffix in _BINARY_DOCUMENTS
    has_suffix = is_document or suffix in _PLAIN  # unlike README.zh and LICENSE.MIT
    if not (match := _NOTE.fullmatch((stem if has_suffix else stem + suffix).lower())):
        return None
    kind = next(name for name in ("licence", "readme", "note") if match[name])
    is_marked = stem[: match.end(kind)].isupper()
    if match["rest"] and not (is_document and is_marked):
        return _DOUBTFUL if has_suffix and (is_marked or kind == "readme") else None
    if kind == "note" and not (is_document or is_marked):
        return None
    if is_document:
        return kind
    is_json = file.head(100).lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b'{"', b'[{"', b'["'))
    return _DOUBTFUL if is_json or file.size > _LARGEST_NOTE else kind


def _all_lines(file: InputFile, fits: Callable[[str], object]) -> bool:
    """Whether those of its beginning fit, apart from comments and a title."""
    lines = file.head(1 << 16).decode("utf-8-sig", "replace").splitlines()
    whole = lines[:-1] if file.size > 1 << 16 else lines
    whole = [line.strip() for line in whole if line.strip() and not line.startswith("#")]
    return bool(whole) and all(fits(line) and line[0] not in "{[" for line in whole[1:] or whole)


def _is_metadata(file: InputFile, stem: str, options: InputOptions) -> bool:
    """One JSON object with such a name, or with its folder's as on ModelScope, and no rows."""
    is_named_so = _METADATA_NAME.fullmatch(stem.lower()) or f"/{stem}/{stem}." in file.path
    if not is_named_so or file.size > _LARGEST_METADATA:
        return False
    paths = [*options.fields, options.rows_field or "conversations"]
    wanted = [name for path in paths for name in (path, path.rpartition(".")[2])]
    try:
        document = json.loads(file.head(file.size))
        return isinstance(document, dict) and not _may_hold_rows(document, wanted)
    except (ValueError, RecursionError):
        return False


def _may_hold_rows(node: Any, wanted: Sequence[str]) -> bool:
    if isinstance(node, list):
        return any(isinstance(item, list) or _may_hold_rows(item, wanted) for item in node)
    return isinstance(node, dict) and any(
        (isinstance(value, str | list) and any(same_name(key, name) for name in wanted))
        or _may_hold_rows(value, wanted)
        for key, value in node.items()
    )


def side_files(files: Sequence[InputFile], reader: Reader) -> dict[str, str]:
    """The tables that a download has about its data, such as statistics and authors.

    Their names say so, and they lack the text field although the largest other file has it.
    """
    named = [
        file
        for file in files
        if file.in_folder and _SIDE_FILE_NAME.search(file.inner_path.rpartition("/")[2].lower())
    ]
    named = [f for f in named if isinstance(reader.format_of(f.path), ObjectFormat | Delimited)]
    if not 0 < len(named) <= min(_MOST_SIDE_FILES, len(files) - 1):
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
