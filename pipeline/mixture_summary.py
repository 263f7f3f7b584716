"""The table that sums up a mixture."""

import shlex
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from corpusmill.batch import TRAIN, VALIDATION
from corpusmill.dataset.mixing import Blend, Size, repeats_of
from corpusmill.errors import printable
from corpusmill.settings import size_text
from pipeline.summary import Row, counted, data_path_rows, megatron_prefix, print_rows


def print_mixture(blend: Blend, heading: str, seconds: float | None = None) -> None:
    sources = blend.sources
    size = sum(shard.bytes for each in sources for shard in each.manifest.shards)
    print(printable(f"{heading}: {counted(len(sources), 'source')}, {size_text(size)}"))
    sizes = {each.name: each.size for each in sources}
    print_portions(sizes, blend.weights, is_text=sources[0].manifest.is_text)
    print_rows(megatron_rows(blend))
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


def times_text(repeats: float) -> str:
    """
    >>> times_text(0), times_text(1), times_text(2.345)
    ('never', 'once', '2.35 times')
    """
    return {0.0: "never", 1.0: "once"}.get(round(repeats, 6), f"{repeats:,.2f} times")


def megatron_rows(blend: Blend) -> Iterator[Row]:
    """Megatron weighs each shard by itself, so a source's weight is divided among its shards."""
    if blend.sources[0].manifest.output_format != "megatron":
        return
    weighted, held_out = [], []
    for source, weight in zip(blend.sources, blend.weights, strict=True):
        shards = source.manifest.shards
        total = sum(shard.bytes for shard in shards if shard.split == TRAIN)
        for shard in shards:
            prefix = megatron_prefix(source.folder, shard)
            if shard.split == VALIDATION:
                held_out.append(prefix)
            elif weight:
                weighted += [f"{weight * shard.bytes / total:.6g}", prefix]
    yield from data_path_rows(shlex.join(weighted), shlex.join(held_out))


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for name, *numbers in rows:
        cells = (cell.rjust(width) for cell, width in zip(numbers, widths[1:], strict=True))
        print(f"  {name}{' ' * (max(widths[0], 9) - _width(name))} {'  '.join(cells)}")


def _width(text: str) -> int:
    """In a terminal, where a Chinese character takes two columns."""
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)
