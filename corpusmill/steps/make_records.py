"""Rows to records, for the tasks that take one step to do it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from corpusmill.batch import Batch
from corpusmill.records.features import Table
from corpusmill.steps.step import Step

Maker = Callable[[Batch[Any]], Iterator[Batch[Table]]]


@dataclass(frozen=True)
class MakeRecords(Step):
    """Each worker calls `new_maker` once, with the values of the steps that this one `needs`."""

    new_maker: Callable[..., Maker]
    settings: Mapping[str, Any]  # for the manifest

    def prepare(self, _: None, *needed: Any) -> Maker:
        return self.new_maker(*needed)

    def outputs(self, batch: Batch[Any], make: Maker) -> Iterator[Batch[Table]]:
        return make(batch.noting(**self.settings))
