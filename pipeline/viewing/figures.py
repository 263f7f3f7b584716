"""The report's bars, plots and table of the characters that became [UNK], as numbers."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from corpusmill import histograms
from corpusmill.curating.folding import look_alikes
from corpusmill.dataset.manifest import Manifest
from pipeline.summary import class_counts, truncating_flag

_MOST_BARS = 40
_MOST_CHARACTERS = 15


@dataclass(frozen=True)
class Figure:
    title: str
    note: str
    parts: Mapping[str, int]  # label to count

    @property
    def total(self) -> int:
        return sum(self.parts.values())


def fates_but_drops(manifest: Manifest) -> dict[str, int]:
    """What became of the articles that no step dropped."""
    counts, used = Counter(manifest.counts), "used" if class_counts(manifest) else "to train on"
    return {
        used: counts["articles_used"] - counts["articles_held_out"],
        "held out": counts["articles_held_out"],
        "empty": counts["articles_empty"],
        "rejected": counts["articles_rejected"],
    }


def accounts(manifest: Manifest) -> list[Figure]:
    """Wholes, each split into parts that add up to it."""
    counts = Counter(manifest.counts)
    stored = counts["tokens"] - counts["tokens_truncated"]
    dropped = {"dropped": counts["articles_dropped"]} if manifest.dropped else {}
    articles = fates_but_drops(manifest) | dropped
    tokens = {
        "in records": stored,
        f"cut off by {truncating_flag(manifest)}": counts["tokens_truncated"],
    }
    positions = {"text": stored, "special": counts["special_tokens"], "padding": counts["padding"]}
    records = f"in {counts['records_per_pass']:,} records"
    if length := manifest.width:
        records += f" of {length:,}"
    read = Figure(f"{manifest.noun} read", "and what became of them", articles)
    if manifest.is_text:
        return [read]
    return [
        read,
        Figure("tokens of text", "counted once, without special ones", tokens),
        Figure("positions", records, positions),
    ]


def plots(manifest: Manifest) -> list[Figure]:
    found = manifest.tallies
    figures = []
    if fill := found.get(histograms.RECORD_FILL):
        steps = range(0, 100, histograms.FILL_STEP)
        bins = {f"{low}": fill.get(str(low), 0) for low in steps}
        figures.append(Figure("Record fill", "records, by per cent of positions used", bins))
    if lengths := found.get(histograms.ARTICLE_TOKENS):
        bits = [int(low).bit_length() for low in lengths]
        lows = [1 << bit >> 1 for bit in range(min(bits), max(bits) + 1)]
        title = f"{manifest.noun.removesuffix('s').capitalize()} length"
        bins = {_short(low): lengths.get(str(low), 0) for low in lows}
        figures.append(Figure(title, f"{manifest.noun}, by tokens; each bar doubles", bins))
    if words := found.get(histograms.WORD_TOKENS):
        bins = {str(n): words.get(str(n), 0) for n in range(1, histograms.LONGEST_WORD + 1)}
        bins[f"{histograms.LONGEST_WORD}+"] = bins.pop(str(histograms.LONGEST_WORD))
        which = "words that may be masked" if manifest.has_dynamic_masks else "words of one pass"
        figures.append(Figure("Masked-word length", f"{which}, by tokens", bins))
    if rounds := found.get(histograms.ROUNDS):
        figures.append(Figure("Rounds", "dialogues, by their rounds", _commonest(rounds)))
    for split, classes in class_counts(manifest).items():
        figures.append(Figure(f"Classes in {split}", "rows, by label", _commonest(classes)))
    return figures


def _commonest(bins: Mapping[str, int]) -> dict[str, int]:
    kept = dict(Counter(bins).most_common(_MOST_BARS))
    return {name: count for name, count in bins.items() if name in kept}


def _short(power_of_two: int) -> str:
    """
    >>> _short(512), _short(2048), _short(1 << 20)
    ('512', '2K', '1M')
    """
    steps = max(power_of_two.bit_length() - 1, 0) // 10
    return f"{power_of_two >> 10 * steps}{' KMG'[steps].strip()}"


@dataclass(frozen=True)
class UnknownRow:
    character: str
    name: str
    count: int
    remedy: str


def unknown_rows(manifest: Manifest) -> list[UnknownRow]:
    commonest = [*manifest.tallies.get(histograms.UNKNOWN_CHARACTERS, {}).items()][
        :_MOST_CHARACTERS
    ]
    lower_case = manifest.settings.lower_case
    return [
        UnknownRow(character, _name(character), count, remedy(character, lower_case=lower_case))
        for character, count in commonest
    ]


def _name(character: str) -> str:
    name = unicodedata.name(character, "").partition("-")[0].lower()
    return f"U+{ord(character):04X} {name}"


def remedy(character: str, *, lower_case: bool) -> str:
    """
    >>> remedy("…", lower_case=True)
    'add it, or replace it in the text with ..., as --normalize does'
    >>> remedy("Q", lower_case=False)
    'build with --lower_case'
    """
    plain = next((form for form in look_alikes(character) if form != character), character)
    if character != character.lower() and not lower_case:
        return "build with --lower_case"
    if character == "\ufffd" or unicodedata.category(character) in ("Co", "Cn"):
        return "check --encoding and the source: it is not ordinary text"
    if plain != character:
        return f"add it, or replace it in the text with {plain}, as --normalize does"
    if character.isalnum() and not unicodedata.name(character, "").startswith("CJK"):
        return f"add it and ##{character}"
    return "add it"
