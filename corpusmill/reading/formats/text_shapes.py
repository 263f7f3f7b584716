"""Noticing a .txt file that does not have one article on each line: markup, a table or a book."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence

from corpusmill.errors import InputError
from corpusmill.reading.input_format import formats_by_name
from corpusmill.reading.source import Source

SOGOU = re.compile(rb"\s*+<doc>\s*+<(url|docno|contenttitle)>")

_MARKUP = re.compile(rb"\s*+<(\?xml|!doctype|html|doc)[\s>]|(\s*+<[a-z]\w*+[^\n]*\n){4}", re.I)

_HEAD_BYTES = 1 << 16
_LINES_TO_JUDGE_BY, _FEWEST_LINES = 200, 3
_USUAL_SHARE = 0.9
_NEVER_IN_TEXT = {"\t": "tab", "_!_": "_!_", "|||": "'|||'"}  # with their names as --delimiter
_ALSO_IN_TEXT = {",": "comma", ";": "semicolon", "|": "pipe", " ": "space"}
_LABEL = re.compile(r"-?\d{1,4}|__label__\S+")

_CHAPTER = re.compile(
    r"^\s*(第\s*[\d〇零一二三四五六七八九十百千两]+\s*[回章节卷](\s.{,60})?"
    r"|(?i:chapter) +([\dIVXLC]+|[A-Z]\w+)\b.{,60})\s*$",
    re.MULTILINE,
)
_INDENTED = re.compile(r"\u3000\u3000| {2}")
_ENDS_SENTENCE = re.compile(r"""[.!?。！？．…:：]["'”’」』)）]*\s*$""")
_LEAST_BOOK_LINES = 20


def refuse_markup(source: Source) -> None:
    if source.options.format is not None or source.part.start:
        return
    head = source.head.removeprefix(BOM_UTF8)
    for name, each in formats_by_name().items():
        if each.opening and each.opening.match(head):
            raise InputError(
                f"{source.path}: named as plain text, but it looks like {name}. Pass "
                f"--format {name}, or --format text to train on the markup."
            )
    if _MARKUP.match(head):
        raise InputError(
            f"{source.path}: named as plain text, but it looks like HTML or XML. Extract its text "
            "first, or pass --format text to train on the markup."
        )


def refuse_table(source: Source) -> None:
    """Read as text, its labels and ids would be trained on."""
    if source.options.format is not None or source.part.start:
        return
    lines = [line.strip() for line in _first_lines(source) if line.strip()][:_LINES_TO_JUDGE_BY]
    for delimiter, name in (_NEVER_IN_TEXT | _ALSO_IN_TEXT).items():
        if rows := _table(lines, delimiter):
            sizes = [sum(map(len, column)) for column in zip(*rows, strict=True)]
            others = ["label"] if len(sizes) == 2 else [f"c{n}" for n in range(1, len(sizes))]
            others.insert(sizes.index(max(sizes)), "text")
            flags = f"--columns {','.join(others)}" + f" --delimiter {name}" * (name != "tab")
            if "text" in map(str.lower, rows[0]):
                flags = f"--delimiter {name}, which needs no --columns since it has a header"
            raise InputError(
                f"{source.path}: named as plain text, but its lines have {len(sizes)} cells, as a "
                f"table's do. To read only the text, pass {flags}. To train on whole lines, pass "
                "--format text."
            )


def _table(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """Its rows, if nearly all lines have the same cells. Sentences have commas and spaces too, so
    with those it takes a column of labels.
    """
    rows = [line.split(delimiter) for line in lines if delimiter in line]
    if len(rows) < max(_USUAL_SHARE * (len(lines) - 1), _FEWEST_LINES):
        return []
    ((width, _),) = Counter(map(len, rows)).most_common(1)
    rows = [row for row in rows if len(row) == width]
    if delimiter in _NEVER_IN_TEXT:
        return rows if 2 * len(rows) > len(lines) else []
    if width == 2 and len(rows) >= _USUAL_SHARE * (len(lines) - 1):
        for labels in zip(*rows[1:], strict=True):
            if all(map(_LABEL.fullmatch, labels)) and 2 * len({*labels}) <= len(labels):
                return rows
    return []


def is_book(source: Source) -> bool:
    """Whether its lines are the paragraphs of one text, or are wrapped in mid-sentence."""
    lines = [line for line in _first_lines(source) if line.strip()]
    if len(lines) < _LEAST_BOOK_LINES:
        return False
    chapters = len(_CHAPTER.findall("\n".join(lines)))
    indented = sum(_INDENTED.match(line) is not None for line in lines)
    longest = sorted(map(len, lines))[len(lines) * 9 // 10]
    ends = [_ENDS_SENTENCE.search(line[-9:]) is not None for line in lines]
    wrapped = sum(
        len(line) > 0.85 * longest and not end for line, end in zip(lines, ends, strict=True)
    )
    is_wrapped = 30 <= longest <= 100 and 2 * wrapped > len(lines) and 20 * sum(ends) > len(lines)
    return chapters >= 2 or 2 * indented > len(lines) or is_wrapped


def _first_lines(source: Source) -> list[str]:
    lines = source.head[:_HEAD_BYTES].decode("utf-8-sig", "replace").splitlines()
    return lines[:-1] if len(source.head) > _HEAD_BYTES else lines
