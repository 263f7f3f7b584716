"""Which datasets can be mixed, and how often each is seen in an epoch of their mixture.

An epoch ends when every source has been seen once. So the source that is largest for its weight is
seen exactly once, and the others repeat.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from typing import Any, NamedTuple

from corpusmill.batch import TRAIN
from corpusmill.dataset.manifest import Manifest
from corpusmill.errors import UsageError
from corpusmill.settings import Settings
from corpusmill.storage import Location
from corpusmill.task_traits import mixable_tasks, traits_of

MAX_SOURCES = 1000  # a loader holds a file open for each

_MAX_EPOCH_RECORDS = 1 << 48  # so that the schedule's products fit 64 bits
_MOST_GROWTH = 1000  # of an epoch, over all the tokens that it is drawn from
_MOST_REPEATS = 1_000_000
_LEAST_SHARE = 1e-100  # a smaller one is as absurd, and must not turn into 0


class Size(NamedTuple):
    """That of a train split."""

    tokens: int  # the positions that are not padding. Text has its characters here.
    records: int

    @staticmethod
    def of(counts: Mapping[str, float], records: float) -> "Size":
        """A manifest counts all splits together, so their records are taken to be equally full."""
        held = counts["tokens"] - counts["tokens_truncated"] + counts["special_tokens"]
        per_record = (held or counts["characters"]) / max(counts["records_per_pass"], 1)
        return Size(max(round(per_record * records), 1), round(records))


@dataclass(frozen=True)
class SourceDataset:
    """One of a mixture's datasets."""

    name: str
    folder: Location
    manifest: Manifest

    def records(self, split: str = TRAIN) -> int:
        return sum(shard.records for shard in self.manifest.shards if shard.split == split)

    @property
    def size(self) -> Size:
        return Size.of(Counter(self.manifest.counts), self.records())

    @property
    def tokens(self) -> int:
        return self.size.tokens


def shares_of(weights: Sequence[float | Decimal]) -> list[float]:
    """The weights as parts of 1. Only their ratios matter, however large or small they are.

    >>> shares_of([7, 3, 0]), shares_of([1e308, 1e308])
    ([0.7, 0.3, 0.0], [0.5, 0.5])
    """
    with localcontext(Context(Emin=MIN_EMIN, Emax=MAX_EMAX)):
        exact = [Decimal(repr(each) if isinstance(each, float) else each) for each in weights]
        largest = max(exact)
        total = sum(each / largest for each in exact)
        return [max(float(each / largest / total), _LEAST_SHARE) if each else 0.0 for each in exact]


def check_epoch(weights: Sequence[float], tokens: Mapping[str, int]) -> None:
    """Refuses new weights whose epoch nobody could mean. `tokens` are by the source's name."""
    repeats = dict(zip(tokens, repeats_of(weights, [*tokens.values()]), strict=True))
    drawn = [name for name in tokens if repeats[name]]
    growth = sum(tokens[n] * repeats[n] for n in drawn) / sum(tokens[n] for n in drawn)
    once, most = min(drawn, key=repeats.__getitem__), max(drawn, key=repeats.__getitem__)
    if growth > _MOST_GROWTH or repeats[most] > _MOST_REPEATS:
        times = f"{repeats[most]:,.0f}" if repeats[most] < 1e15 else "over 1e15"
        raise UsageError(
            f"with these weights, an epoch would repeat {most} {times} times to see {once} once. "
            f"Raise the weight of {once} or make it 0, or lower that of {most}."
        )


def repeats_of(weights: Sequence[float], tokens: Sequence[int]) -> list[float]:
    """How often an epoch sees each source.

    >>> repeats_of([0.5, 0.5, 0.0], tokens=[900, 300, 50])
    [1.0, 3.0, 0.0]
    """
    paces = [weight / size for weight, size in zip(weights, tokens, strict=True)]
    slowest = min(filter(None, paces))
    return [round(pace / slowest, 9) for pace in paces]


@dataclass(frozen=True)
class Blend:
    """Datasets that are alike, each with its share of the tokens."""

    sources: Sequence[SourceDataset]
    weights: Sequence[float]  # which add up to 1
    all_copies: Sequence[SourceDataset] = ()  # a recipe's other sources, which are not mixed

    @staticmethod
    def of(
        sources: Sequence[SourceDataset],
        weights: Sequence[float] | None,
        all_copies: Sequence[SourceDataset] = (),
    ) -> "Blend":
        """With no weights, the sources mix by size."""
        _check_alike(sources)
        for source in sources:
            source.manifest.shards_of(TRAIN, source.folder)
        blend = Blend(sources, shares_of(weights or [s.tokens for s in sources]), all_copies)
        if not sum(blend.draws) < _MAX_EPOCH_RECORDS:
            raise UsageError(
                f"with these weights, an epoch would have over {_MAX_EPOCH_RECORDS:,} records. "
                "Raise the smallest, or make it 0."
            )
        return blend

    @property
    def repeats(self) -> list[float]:
        return repeats_of(self.weights, [source.tokens for source in self.sources])

    @property
    def draws(self) -> list[float]:
        """The records that each source gives to an epoch of the train split."""
        pairs = zip(self.sources, self.repeats, strict=True)
        return [source.records() * times for source, times in pairs]

    def draws_in(self, split: str) -> list[float]:
        """Weights are for training. Another split has each of its records once."""
        if split == TRAIN:
            return self.draws
        if not any(draws := [float(each.records(split)) for each in self.sources]):
            raise UsageError(
                f"no source has a split {split!r}. A validation split comes from building with a "
                "large enough --validation_fraction."
            )
        return draws


def record_shape(settings: Settings) -> dict[str, Any]:
    """All that a model would notice if it changed from one record to the next, by its flag.

    Datasets can be mixed if they agree in this. A recipe asks before it builds them.
    """
    tokenizer, is_bert = settings.tokenizer, settings.record_format == "bert"
    return {
        "task": traits_of(settings.task).mixes_as or settings.task,
        "tokenizer": tokenizer.get("sha256"),
        "special tokens": tokenizer.get("special_ids"),
        "output_format": "megatron" if settings.output_format == "megatron" else "not megatron",
        "sequence_length": settings.sequence_length,
        "framing": settings.framing,
        "packing": "dense" if settings.packing == "dense" else "not dense",  # it has a feature more
        "masking": settings.masking,
        "record_format": settings.record_format,
        "pairs": settings.pairs,
        "max_predictions": settings.max_predictions if is_bert else None,
    }


def first_difference(one: Settings, other: Settings) -> tuple[str, str] | None:
    """The flag in which their `record_shape` differs, and the two values."""
    ours, theirs = record_shape(one), record_shape(other)
    if any(traits_of(each.task).has_replies for each in (one, other)):
        del ours["packing"]  # a chat's records have the same features with any
    differing = (flag for flag in ours if ours[flag] != theirs[flag])
    return next(((flag, f"{ours[flag]} and {theirs[flag]}") for flag in differing), None)


def _check_alike(sources: Sequence[SourceDataset]) -> None:
    first = sources[0]
    if first.manifest.task not in mixable_tasks():
        raise UsageError(
            f"{first.folder} is {first.manifest.task}, and only {', '.join(mixable_tasks())} "
            "datasets can be mixed. Give all the files to one build."
        )
    for other in sources[1:]:
        if found := first_difference(first.manifest.settings, other.manifest.settings):
            raise UsageError(
                f"{first.folder} and {other.folder} differ in {found[0]}: {found[1]}. Build them "
                "with the same flags, as a recipe does."
            )
