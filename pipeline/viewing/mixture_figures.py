"""What the report on a mixture shows, as numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from corpusmill.batch import VALIDATION
from corpusmill.dataset.manifest import Manifest
from corpusmill.dataset.mixing import Blend
from pipeline.mixture_summary import all_copies_rows, times_text
from pipeline.next_steps import Row
from pipeline.summary import drops_in_detail
from pipeline.viewing.figures import fates_but_drops

_THEMED_COLOURS = 5
_MORE_HUES = 140, 325, 180, 55, 95, 15, 240  # for the reasons for dropping, beyond those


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
    details: Sequence[Row]


class Bar(NamedTuple):
    label: str
    length: float  # the longest has 1
    text: str


class Plot(NamedTuple):
    title: str
    note: str
    bars: Sequence[Bar]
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
        percent = "{:.2%}".format
        size = Plot("Size", f"share of the stored {self.unit}", self._bars("share", percent), 3)
        if self.is_text:
            return [size]
        return [
            size,
            Plot("Weight", "share of the tokens in training", self._bars("weight", percent), 1),
            Plot("Repeats", "how often an epoch sees it", self._bars("repeats", times_text), 2),
        ]

    @staticmethod
    def colour(number: int) -> str:
        if number < _THEMED_COLOURS:
            return f"var(--part-{number + 1})"
        return f"hsl({_MORE_HUES[(number - _THEMED_COLOURS) % len(_MORE_HUES)]} 50% 45%)"

    def _bars(self, figure: str, show: Callable[[float], str]) -> list[Bar]:
        values = {each.name: getattr(each, figure) for each in self.sources}
        longest = max(values.values())
        return [Bar(name, value / longest, show(value)) for name, value in values.items()]


def _fates(manifest: Manifest) -> dict[str, int]:
    drops = {reason: each["articles"] for reason, each in manifest.dropped.items()}
    return fates_but_drops(manifest) | drops
