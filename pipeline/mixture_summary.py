"""The table that sums up a mixture."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from operator import mul

from corpusmill.batch import VALIDATION
from corpusmill.dataset.manifest import IN_EARLIER_DATASET
from corpusmill.dataset.mixing import Blend, Size, SourceDataset, repeats_of
from corpusmill.errors import printable
from corpusmill.sizes import counted, size_text
from corpusmill.storage import Location
from pipeline.next_steps import Line, mixture_steps
from pipeline.summary import print_rows


def print_mixture(
    blend: Blend, heading: str, folder: Location, seconds: float | None = None
) -> None:
    sources = blend.sources
    size = sum(shard.bytes for each in sources for shard in each.manifest.shards)
    print(printable(f"{heading}: {counted(len(sources), 'source')}, {size_text(size)}"))
    sizes = {each.name: each.size for each in sources}
    print_portions(sizes, blend.weights, is_text=sources[0].manifest.is_text)
    print_rows(
        [*all_copies_rows(blend.all_copies), *_padding_rows(blend), *mixture_steps(blend, folder)]
    )
    if seconds is not None:
        print_rows([("time", f"{seconds:,.1f} s")])


def print_portions(sizes: Mapping[str, Size], weights: Sequence[float], *, is_text: bool) -> None:
    repeats, total = repeats_of(weights, [size.tokens for size in sizes.values()]), sum(weights)
    rows = [
        [
            printable(name),
            f"{size.tokens:,}",
            f"{size.records:,}",
            f"{weight / total:.2%}",
            times_text(times),
        ]
        for (name, size), weight, times in zip(sizes.items(), weights, repeats, strict=True)
    ]
    if is_text:  # which is not mixed until it is tokenized
        _print_table([["source", "characters", "articles"], *(row[:3] for row in rows)])
        return
    _print_table([["source", "tokens", "records", "weight", "seen in an epoch"], *rows])
    tokens, records = (
        sum(times * each for times, each in zip(repeats, column, strict=True))
        for column in zip(*sizes.values(), strict=True)
    )
    print_rows([("epoch", f"{tokens:,.0f} tokens in {records:,.0f} records")])


def all_copies_rows(sources: Sequence[SourceDataset]) -> Iterator[Line]:
    for each in sources:
        copies = each.manifest.dropped[IN_EARLIER_DATASET]["articles"]
        read = counted(each.manifest.counts["articles_read"], "article")
        text = f"{each.name} has nothing new to train on: {copies:,} of its {read} are copies"
        held_out = each.records(VALIDATION)
        unused = f", and leaves {counted(held_out, 'held-out record')} unused" if held_out else ""
        yield "not mixed", f"{text} of earlier ones. It takes no share{unused}."


def times_text(repeats: float) -> str:
    """
    >>> times_text(0), times_text(1), times_text(2.345)
    ('never', 'once', '2.35 times')
    """
    return {0.0: "never", 1.0: "once"}.get(round(repeats, 6), f"{repeats:,.2f} times")


def _padding_rows(blend: Blend) -> Iterator[Line]:
    if length := blend.sources[0].manifest.width:
        shares = [
            each.manifest.counts["padding"] / (each.manifest.counts["records_per_pass"] * length)
            for each in blend.sources
        ]
        draws = blend.draws
        overall = sum(map(mul, shares, draws)) / sum(draws)
        most, name = max(zip(shares, (each.name for each in blend.sources), strict=True))
        yield "records", f"{length} long, {overall:.2%} padding, and at most {most:.2%}, in {name}"


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for name, *numbers in rows:
        cells = (cell.rjust(width) for cell, width in zip(numbers, widths[1:], strict=True))
        print(f"  {name}{' ' * (max(widths[0], 9) - _width(name))} {'  '.join(cells)}")


def _width(text: str) -> int:
    """In a terminal, where a Chinese character takes two columns."""
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)
