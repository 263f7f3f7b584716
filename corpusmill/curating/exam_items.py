"""Finding the questions and their options in an evaluation set's row, whatever its layout."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from corpusmill.reading.evaluation_sets import OPTION_LABEL, Cells

MAX_OPTIONS = 26

_QUESTION_KEY = re.compile(
    r"question|query|prompt|problem|stem|goal|sentence|^ctx$|^input|^q$|题目|问题|题干|试题"
)
_OPTION_KEY = re.compile(
    r"choice|option|ending|candidate|distractor|correct.answer|选项|^(op|answer.?)?[a-h]$"
    r"|^(sol|answer.?)\d$"
)
_SAYS_NO_TEXT_KEY = re.compile(r"(^|_)(labels?|ids?|keys?|index|idx)$")
_ANSWER_KEY = re.compile("answer|target|reference|tags|答案")
_URL_OR_ID = re.compile(r"https?://[!-~]++|[0-9a-f-]{32,64}")  # long, but no part of a question

_LETTERS = [f"[{chr(65 + n)}{chr(97 + n)}{chr(0xFF21 + n)}]" for n in range(MAX_OPTIONS)]
_LABELS = [re.compile(OPTION_LABEL.format(letter)) for letter in _LETTERS]
_NUMBERING = re.compile(r"\s*(\d{1,4}\s*[.．、)）]|(?i:question|q|问题|题目)\s*\d*\s*[:：])")
_AFTER_OPTIONS = re.compile(r"\n|(正确|参考)?答案|(?i:(correct )?answer)\s*[:：]")
_USUAL_OPTIONS = 4


class Item(NamedTuple):
    """`questions` are the texts of which one comes right before the options, if there are any."""

    questions: list[str]
    options: list[str]


ExamRow = tuple[list[str], list[Item]]  # all its texts, and the items that they make


def is_plain(text: str) -> bool:
    """Whether it is text, and cannot have options in it. This is quicker than finding those."""
    has_second_label = "B" in text or "b" in text or "Ｂ" in text
    return not (has_second_label or text.isspace() or not text or _URL_OR_ID.fullmatch(text))


def contents_of(row: object) -> ExamRow:
    """All of a row's texts, and the items that they make.

    >>> contents_of({"id": 7, "question": "1 + 1?", "choices": [2, 3], "answer": "A"})[1]
    [Item(questions=['1 + 1?'], options=['2', '3'])]
    >>> contents_of("3. 谁写了它？ A. 甲 B. 乙 答案：B")[1]
    [Item(questions=[' 谁写了它？ '], options=[' 甲 ', ' 乙 '])]
    """
    if isinstance(row, str):
        return ([], []) if _URL_OR_ID.fullmatch(row) else ([row], [_item_in(row)])
    items: list[Item] = []
    if isinstance(row, Cells):
        cells = [cell for cell in row.values if not _URL_OR_ID.fullmatch(cell)]
        return cells, _by_position(cells)
    texts: list[str] = []
    if unclaimed := _gather(row, "", texts, items):
        items += map(_item_in, _questions(unclaimed) or [max((t for _, t in unclaimed), key=len)])
    return texts, items


def _gather(node: object, key: str, texts: list[str], items: list[Item]) -> list[tuple[str, str]]:
    """Adds what is in the node. Returns its texts that belong to no item yet, with their keys."""
    if isinstance(node, str | bytes):
        text = node if isinstance(node, str) else node.decode(errors="ignore")
        found = [] if _URL_OR_ID.fullmatch(text) else [text]
        texts += found
        return [(key, each) for each in found]
    if isinstance(node, list | tuple):
        return [pair for each in node for pair in _gather(each, key, texts, items)]
    others: list[tuple[str, str]] = []
    options: list[str] = []
    for name, value in node.items() if isinstance(node, dict) else ():
        name = str(name).strip().lower()
        if _holds_options(name, value):
            options += _scalars(value)
        else:
            inner_key = name if _is_question(name) or not _is_question(key) else key
            others += _gather(value, inner_key, texts, items)
    texts += options
    if not (others and 2 <= len(options) <= MAX_OPTIONS):
        return others + [("", option) for option in options]
    questions = _questions(others) or [text for _, text in others if text not in options]
    items.append(Item([*map(_unnumbered, questions)], _unlabelled(options)))
    items += [item for item in map(_item_in, questions) if item.options]
    return []


def _holds_options(key: str, value: object) -> bool:
    if isinstance(value, list) and not (_is_question(key) or _ANSWER_KEY.search(key)):
        is_short = 2 <= len(value) <= 10 and not _SAYS_NO_TEXT_KEY.search(key)
        if is_short and all(isinstance(each, str) for each in value):
            return True
    is_a_letter = "correct" in key and len(str(value)) == 1
    return _names_options(key) and not is_a_letter


@lru_cache
def _names_options(key: str) -> bool:
    return bool(_OPTION_KEY.search(key)) and not _SAYS_NO_TEXT_KEY.search(key)


@lru_cache
def _is_question(key: str) -> bool:
    return bool(_QUESTION_KEY.search(key)) and not re.search("_(id|type|concept)$", key)


def _questions(pairs: Sequence[tuple[str, str]]) -> list[str]:
    return [text for key, text in pairs if _is_question(key)]


def _scalars(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        node = [
            each for key, each in node.items() if not _SAYS_NO_TEXT_KEY.search(str(key).lower())
        ]
    if isinstance(node, list | tuple):
        for each in node:
            yield from _scalars(each)
    elif isinstance(node, bytes):
        yield node.decode(errors="ignore")
    elif node is not None and str(node).strip():
        yield str(node)


def _by_position(cells: Sequence[str]) -> list[Item]:
    """As in MMLU's files: maybe an id, the question, its options, and maybe the answer's letter."""
    cells = [*cells]
    while cells[1:] and (not cells[0].strip() or cells[0].strip().isdigit()):
        del cells[0]
    while cells[1:] and not cells[-1].strip():
        del cells[-1]
    last = cells[-1].strip() if cells[1:] else ""
    if re.fullmatch("[A-Ha-h]", last) or (len(cells) > _USUAL_OPTIONS + 1 and len(last) <= 2):
        del cells[-1]
    if len(cells) < 3:
        return [_item_in(max(cells, key=len))] if cells else []
    starts = {1, max(len(cells) - _USUAL_OPTIONS, 1)}
    return [
        Item([_unnumbered(cells[at - 1])], _unlabelled(cells[at : at + MAX_OPTIONS]))
        for at in sorted(starts)
    ]


def _item_in(text: str) -> Item:
    """One string may hold a question and its options, each after its letter."""
    found, at = [], 0
    for label in _LABELS:
        if not (match := label.search(text, at)):
            break
        found.append(match)
        at = match.end()
    if len(found) < 2 or not text[: found[0].start()].strip():
        return Item([_unnumbered(text)], [])
    options = [text[one.end() : other.start()] for one, other in pairwise(found)]
    options.append(_AFTER_OPTIONS.split(text[at:].lstrip("\n"), maxsplit=1)[0])
    return Item([_unnumbered(text[: found[0].start()])], options)


def _unnumbered(question: str) -> str:
    return question[match.end() :] if (match := _NUMBERING.match(question)) else question


def _unlabelled(options: Sequence[str]) -> list[str]:
    """
    >>> _unlabelled(["(A)甲", "(B)乙"]), _unlabelled(["A. Lincoln", "Grant"])
    (['甲', '乙'], ['A. Lincoln', 'Grant'])
    """
    stripped = [option.strip() for option in options]
    matches = [*filter(None, map(re.Pattern.match, _LABELS, stripped))]
    return [m.string[m.end() :] for m in matches] if len(matches) == len(options) else stripped
