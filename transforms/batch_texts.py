"""The way in for text that comes from other Beam sources."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.flags import check_range
from corpusmill.reading.source import Article
from corpusmill.reading.units import Batcher
from corpusmill.shards.options import MAX_SHARDS
from corpusmill.steps.hold_out import text_hash
from transforms.adapter import Collection, Transform


class BatchTexts(Transform):
    """Turns strings, one for each article, into what `ReadArticles` gives.

    A PCollection has no order, so articles are dealt into `units` work units by their hash and
    sorted by it. That is a shuffle of all the text, and each unit must fit in a worker's memory.
    """

    def __init__(self, units: int = 8) -> None:
        super().__init__()
        check_range("units", units, 1, MAX_SHARDS)
        self._units = units

    def expand(self, texts: Collection) -> Collection:
        keyed = texts | "Deal" >> beam.Map(_with_unit, self._units)
        # Even a unit that is dealt no text must reach the writer.
        empty = texts.pipeline | "Units" >> beam.Create([(n, "") for n in range(self._units)])
        joined = (keyed, empty) | beam.CoGroupByKey()
        return joined | "Batch" >> beam.FlatMap(_batches, self._units)


def _with_unit(text: str, units: int) -> tuple[int, str]:
    return text_hash(text) % units, text


def _batches(group: tuple[int, Any], units: int) -> Iterator[Batch[Articles]]:
    unit, (texts, _) = group

    ordered = map(Article, sorted(texts, key=lambda text: (text_hash(text), text)))
    batcher = Batcher(Batch(None, unit=unit, unit_count=units))
    yield from batcher.add(ordered)
    yield batcher.take(last=True)
