"""What the report on a dataset or on a mixture shows, as numbers."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from corpusmill import histograms
from corpusmill.batch import VALIDATION
from corpusmill.curating.folding import look_alikes
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.mixing import Blend
from pipeline.mixture_summary import all_copies_rows, times_text
from pipeline.next_steps import Line
from pipeline.summary import class_counts, drops_in_detail, truncating_flag

_MOST_BARS = 40
_MOST_CHARACTERS = 15
_THEMED_COLOURS = 5
_MORE_HUES = 140, 325, 180, 55, 95, 15, 240  # for the reasons for dropping, beyond those


@dataclass(frozen=True)
class Figure:
    title: str
    note: str
    parts: Mapping[str, int]  # label to count

    @property
    def total(self) -> int:
        return sum(self.parts.values())


def _fates_but_drops(manifest: Manifest) -> dict[str, int]:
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
    articles = _fates_but_drops(manifest) | dropped
    tokens = {
        "in records": stored,
        f"cut off by {truncating_flag(manifest)}": counts["tokens_truncated"],
    }
    positions = {"text": stored, "special": counts["special_tokens"], "padding": counts["padding"]}
    if trained := counts["trained_tokens"]:
        positions = {"trained": trained, "prompts": stored - trained, "padding": counts["padding"]}
    records = f"in {counts['records_per_pass']:,} records"
    if length := manifest.width:
        records += f" of {length:,}"
    read = Figure(f"{manifest.settings.noun} read", "and what became of them", articles)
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
        title = f"{manifest.settings.noun.removesuffix('s').capitalize()} length"
        bins = {_short(low): lengths.get(str(low), 0) for low in lows}
        figures.append(
            Figure(title, f"{manifest.settings.noun}, by tokens; each bar doubles", bins)
        )
    if lengths := found.get(histograms.SAMPLE_TOKENS):
        doubling: Counter[int] = Counter()
        for most, count in lengths.items():
            doubling[(int(most) - 1).bit_length()] += count
        bins = {_short(1 << n): doubling[n] for n in range(min(doubling), max(doubling) + 1)}
        figures.append(
            Figure("Sample length", "samples, by their most tokens before any cut", bins)
        )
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


def unknown_rows(manifest: Manifest) -> list[tuple[str, str, int, str]]:
    """The commonest characters that became [UNK], each with its name, count and remedy."""
    found = manifest.tallies.get(histograms.UNKNOWN_CHARACTERS, {})
    lower_case = manifest.settings.lower_case
    return [
        (character, _name(character), count, remedy(character, lower_case=lower_case))
        for character, count in [*found.items()][:_MOST_CHARACTERS]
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


@dataclass(frozen=True)
class Portion:
    """One dataset's part in the mixture."""

    name: str
    tokens: int
    records: int
    held_out: int
    bytes: int
    share: float  # of all the sources' tokens
    weight: float
    repeats: float
    fates: dict[str, int]  # of its articles, with each reason for dropping by itself
    details: Sequence[Line]


class Plot(NamedTuple):
    title: str
    note: str
    bars: Mapping[str, float]  # by source
    text: Callable[[float], str]
    colour: int


class MixtureView:
    def __init__(self, blend: Blend) -> None:
        total = sum(source.tokens for source in blend.sources)
        self.sources = [
            Portion(
                source.name,
                *source.size,
                held_out=source.records(VALIDATION),
                bytes=sum(shard.bytes for shard in source.manifest.shards),
                share=source.tokens / total,
                weight=weight,
                repeats=repeats,
                fates=_fates(source.manifest),
                details=[*drops_in_detail(source.manifest)],
            )
            for source, weight, repeats in zip(
                blend.sources, blend.weights, blend.repeats, strict=True
            )
        ]
        self.not_mixed = [text for _, text in all_copies_rows(blend.all_copies)]
        self.is_text = blend.sources[0].manifest.is_text
        self.unit = "characters" if self.is_text else "tokens"
        self.fates = [*dict.fromkeys(fate for each in self.sources for fate in each.fates)]
        self.epoch_records = round(sum(blend.draws))
        self.epoch_tokens = round(sum(each.tokens * each.repeats for each in self.sources))

    @property
    def plots(self) -> list[Plot]:
        percent, shares = "{:.2%}".format, {each.name: each.share for each in self.sources}
        size = Plot("Size", f"share of the stored {self.unit}", shares, percent, 3)
        if self.is_text:
            return [size]
        weights = {each.name: each.weight for each in self.sources}
        repeats = {each.name: each.repeats for each in self.sources}
        return [
            size,
            Plot("Weight", "share of the tokens in training", weights, percent, 1),
            Plot("Repeats", "how often an epoch sees it", repeats, times_text, 2),
        ]

    @staticmethod
    def colour(number: int) -> str:
        if number < _THEMED_COLOURS:
            return f"var(--part-{number + 1})"
        return f"hsl({_MORE_HUES[(number - _THEMED_COLOURS) % len(_MORE_HUES)]} 50% 45%)"


def _fates(manifest: Manifest) -> dict[str, int]:
    drops = {reason: each["articles"] for reason, each in manifest.dropped.items()}
    return _fates_but_drops(manifest) | drops
