"""Finding the articles that quote an evaluation set. `quotations` has the rule."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from corpusmill.articles import Articles
from corpusmill.curating import quotations
from corpusmill.curating.character_map import CharacterMap
from corpusmill.curating.exam_items import ExamRow, Item, contents_of, is_plain
from corpusmill.errors import InputError, warn
from corpusmill.reading.evaluation_sets import FileRows
from corpusmill.reading.input_file import short_names

MAX_CHARACTERS = 50_000_000  # of all the files together

# Half-words that make a whole question telling. One that has options is often a stock stem.
_ALONE, _ALONE_WITHOUT_ITS_OPTIONS = 16, 24
_CHARACTER_OR_WORD = re.compile(r"([\u2e80-\U0003ffff](?<=\w))|[^\W_\u2e80-\U0003ffff]+")
_FEWEST_ROWS_WITH_AN_INSTRUCTION = 10

TextForm = Callable[[Articles], Articles]  # gives the same texts, spelled another way


@dataclass(frozen=True)
class EvaluationSet:
    """Its texts are as `letters_and_digits` leaves them."""

    name: str
    texts: int  # its rows
    too_short: int  # those with nothing to look for
    passages: list[str]
    items: list[list[str]]  # a question and its options. With none, it is telling by itself.


def letters_and_digits(character: str) -> str:
    """
    >>> "".join(map(letters_and_digits, "Ｗhat is ２+2，小明?"))
    'whatis22小明'
    >>> ["".join(map(letters_and_digits, each)) for each in ("caf\\xe9", "cafe\\u0301")]
    ['cafe', 'cafe']
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", character).casefold()))


def evaluation_sets(
    found: Iterable[FileRows], rewrite: TextForm | None = None
) -> list[EvaluationSet]:
    """Also with what `rewrite` makes of the texts, since the articles will have been rewritten."""
    files: dict[str, tuple[list[str], list[ExamRow]]] = {}  # rows of one text, and the others
    characters = 0
    for path, values in found:
        plain, rows = files[path] = [], []
        for line, value in values:
            if isinstance(value, str) and is_plain(value):
                plain.append(value)
                characters += len(value)
            elif any(map(str.strip, (row := _row(path, line, value))[0])):
                rows.append(row)
                characters += sum(map(len, row[0]))
            if characters > MAX_CHARACTERS:
                raise InputError(
                    f"{path}: with this file, --exclude has over {MAX_CHARACTERS:,} characters. "
                    "Pass only the test sets, and not their training sets."
                )
    loosen = CharacterMap(letters_and_digits)
    forms: list[TextForm] = [loosen, *([lambda texts: loosen(rewrite(texts))] if rewrite else [])]
    named = zip(short_names([*files]), files.values(), strict=True)
    sets = [_evaluation_set(name, plain, rows, forms) for name, (plain, rows) in named]
    if not any(each.passages or each.items for each in sets):
        warn("--exclude will drop nothing: its texts are too short to tell a quotation by.")
    return sets


def _row(path: str, line: int, value: object) -> ExamRow:
    try:
        return contents_of(value)
    except RecursionError:
        raise InputError(f"--exclude: {path}:{line}: nested too deeply. Flatten it.") from None


def _evaluation_set(
    name: str, plain: Sequence[str], rows: Sequence[ExamRow], forms: Sequence[TextForm]
) -> EvaluationSet:
    # A long plain text is a passage and no more, so those are prepared in bulk.
    in_forms = [form(Articles.from_texts(plain)) for form in forms]
    is_long = np.all([quotations.weights_of(each) >= quotations.RUN for each in in_forms], axis=0)
    passages = {text for each in in_forms for text in compress(each.texts(), is_long)}
    rows = [*rows, *map(contents_of, compress(plain, ~is_long))]
    instructions = _in_most_rows(rows)
    parts = (chain(texts, *chain.from_iterable(items)) for texts, items in rows)
    strings = [*dict.fromkeys(chain.from_iterable(parts))]
    found: set[tuple[str, ...]] = set()
    usable = np.zeros(len(rows), bool)
    for form in forms:
        loose = form(Articles.from_texts(strings))
        pairs = zip(loose.texts(), quotations.weights_of(loose).tolist(), strict=True)
        known = dict(zip(strings, pairs, strict=True)) | dict.fromkeys(instructions, ("", 0))
        for number, (texts, items) in enumerate(rows):
            long = [known[text][0] for text in texts if known[text][1] >= quotations.RUN]
            short = [each for item in items for each in _to_look_for(item, known)]
            passages.update(long)
            found.update(short)
            usable[number] |= bool(long or short)
    count, too_short = len(rows) + int(is_long.sum()), int((~usable).sum())
    return EvaluationSet(name, count, too_short, sorted(passages), [*map(list, sorted(found))])


def _in_most_rows(rows: Sequence[ExamRow]) -> list[str]:
    """An instruction or a subject's name, which says nothing of any item."""
    if len(rows) < _FEWEST_ROWS_WITH_AN_INSTRUCTION:
        return []
    counts = Counter(chain.from_iterable({*texts} for texts, _ in rows if len(texts) > 1))
    common = {text for text, count in counts.items() if 2 * count > len(rows)}
    options = {option for _, items in rows[:1000] for item in items for option in item.options}
    return [*common - options] if len(counts) > len(rows) // 2 else []


def _to_look_for(item: Item, known: dict[str, tuple[str, int]]) -> list[tuple[str, ...]]:
    options = [known[each] for each in item.options if known[each][1]]
    found: list[tuple[str, ...]] = []
    for question in item.questions:
        text, weight = known[question]
        if weight >= quotations.RUN:  # a run of a longer one is enough
            continue
        if weight and _half_words(question) >= (_ALONE_WITHOUT_ITS_OPTIONS if options else _ALONE):
            found.append((text,))
            continue
        parts = [(text, weight), *options][len(text) < quotations.SHORT_SEED :]
        is_findable = parts[1:] and len(parts[0][0]) >= quotations.SHORT_SEED
        least = quotations.LEAST_ITEM * (2 if text.isdigit() else 1)  # any table has digits
        if is_findable and sum(weight for _, weight in parts) >= least:
            found.append(tuple(text for text, _ in parts))
    return found


def _half_words(text: str) -> int:
    """
    >>> _half_words("Who wrote 红楼梦?")
    7
    """
    return sum(2 - bool(character) for character in _CHARACTER_OR_WORD.findall(text))


class Excluder:
    def __init__(self, sets: Sequence[EvaluationSet]) -> None:
        self._names, self._loosen = [each.name for each in sets], CharacterMap(letters_and_digits)
        self._finder = quotations.Finder([(each.passages, each.items) for each in sets])

    def quoted_sets(self, articles: Articles) -> dict[int, list[str]]:
        """By the number of each article that quotes any, the names of the sets that it quotes."""
        names = defaultdict(list)
        for article, number in self._finder.quotations(self._loosen(articles)):
            names[article].append(self._names[number])
        return names
