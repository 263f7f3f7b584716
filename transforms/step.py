"""What all steps share: Beam's types, and the rule that a unit's batches stay together."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import apache_beam as beam

from corpusmill.errors import UsageError

Collection: TypeAlias = Any  # a PCollection; Beam's `|` is not typed
Transform: TypeAlias = beam.PTransform[Any, Any]

_OUT_OF_ORDER = (
    "a work unit's batches did not arrive together and in order. Put no shuffle, side input or "
    "filter between ReadArticles or BatchTexts and the writer."
)


class Step(Transform):
    """A transform that takes one batch at a time. Each thread of a worker has its own copy."""

    # Whether it remembers anything from a unit's first batch to its last. If so, it fails unless
    # they come together and in order.
    _keeps_state = False

    def _process(self, batch: Any, /) -> Iterable[Any]:
        raise NotImplementedError

    def expand(self, batches: Collection) -> Collection:
        return batches | "Process" >> beam.ParDo(_Process(self))


def steps_before(batches: Collection) -> Iterator[Step]:
    """Ours that lead to these batches, the nearest first, as the workers will get them."""
    while isinstance(
        process := getattr(getattr(batches.producer, "transform", None), "fn", None), _Process
    ):
        yield process._step
        (batches,) = batches.producer.inputs


class _Process(beam.DoFn):
    def __init__(self, step: Step) -> None:
        self._step = step

    def start_bundle(self) -> None:
        self._open_unit: int | None = None

    def process(self, batch: Any) -> Iterable[Any]:
        if self._step._keeps_state:
            if self._open_unit != (None if batch.first else batch.unit):
                raise UsageError(_OUT_OF_ORDER)
            self._open_unit = None if batch.last else batch.unit
        return self._step._process(batch)

    def finish_bundle(self) -> None:
        if self._open_unit is not None:
            raise UsageError(_OUT_OF_ORDER)
