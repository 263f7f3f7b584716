"""What all steps share: Beam's types, and the rule that a unit's batches stay together."""

from typing import Any, TypeAlias

import apache_beam as beam

from corpusmill.batch import Batch
from corpusmill.errors import UsageError

Collection: TypeAlias = Any  # a PCollection; Beam's `|` is not typed
Transform: TypeAlias = beam.PTransform[Any, Any]

_IN_MEMORY_RUNNERS = ("FnApiRunner", "SwitchingDirectRunner", "BundleBasedDirectRunner")


def shuffles_in_memory(pipeline: Any) -> bool:
    return type(pipeline.runner).__name__ in _IN_MEMORY_RUNNERS


class UnitOrder:
    """Follows one bundle, and fails unless each unit runs from its first batch to its last."""

    def __init__(self) -> None:
        self._open_unit: int | None = None

    def check(self, batch: Batch[Any]) -> None:
        if self._open_unit != (None if batch.first else batch.unit):
            raise _out_of_order()
        self._open_unit = None if batch.last else batch.unit

    def check_finished(self) -> None:
        if self._open_unit is not None:
            raise _out_of_order()


def _out_of_order() -> UsageError:
    return UsageError(
        "a work unit's batches did not arrive together and in order. Put no shuffle, side input "
        "or filter between ReadArticles or BatchTexts and the writer."
    )
