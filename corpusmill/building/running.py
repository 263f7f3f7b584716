"""A step as a worker runs it: with its values, which it loads and prepares at its first batch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from corpusmill.building.staging import KEPT, Staging
from corpusmill.errors import UsageError
from corpusmill.reuse import reused
from corpusmill.rounds import Round
from corpusmill.spill import reading_back
from corpusmill.steps.step import Prepass, Step
from corpusmill.storage import Location, read_bytes, write_atomically

_OUT_OF_ORDER = (
    "a work unit's batches did not arrive together and in order. Put no shuffle, side input or "
    "filter between ReadArticles or BatchTexts and the writer."
)


@dataclass(frozen=True)
class Staged:
    """A step's value in the staging folder, so that the graph need carry only this handle.

    It is plain data: whoever can write to the output cannot make a worker run code.
    """

    staging: Staging
    step: Step

    @property
    def path(self) -> Location:
        return self.staging.folder / f"{self.step.name}{KEPT}"

    def save(self, value: Any) -> None:
        with self.staging.writing():
            write_atomically(self.path, self.step.to_text(value))

    def read(self) -> str:
        with reading_back(self.path):
            return read_bytes(self.path).decode()

    def load(self) -> Any:
        return self.step.from_text(self.read())


class RunningStep:
    """Each thread has its own. `values` are the step's own, then those of the steps it needs."""

    def __init__(self, step: Step, values: Sequence[Any] = (None,)) -> None:
        self.step, self._values = step, values
        self._prepared: list[Any] = []  # a DoFn's setup would be too early for a prepass's value
        self._open_unit: int | None = None

    def __call__(self, batch: Any) -> Iterable[Any]:
        if not self._prepared:
            stored = [each.read() if isinstance(each, Staged) else each for each in self._values]
            key = self.step, stored
            self._prepared.append(reused(self.step.name, key, lambda: self._prepare(stored)))
        if self.step.keeps_state:
            if self._open_unit != (None if batch.first else batch.unit):
                raise UsageError(_OUT_OF_ORDER)
            self._open_unit = None if batch.last else batch.unit
        return self.step.outputs(batch, *self._prepared)

    def _prepare(self, stored: Sequence[Any]) -> Any:
        pairs = zip(self._values, stored, strict=True)
        return self.step.prepare(
            *(
                each.step.from_text(text) if isinstance(each, Staged) else each
                for each, text in pairs
            )
        )

    def begin(self) -> None:
        self._open_unit = None

    def end(self) -> None:
        if self._open_unit is not None:
            raise UsageError(_OUT_OF_ORDER)


class Sink(NamedTuple):
    """Where the batches of a reading end: in a prepass, or in the shards.

    `take` gives parts, `add` sums those, and the total goes through the `rounds` to `finish`.
    """

    name: str
    take: RunningStep
    add: Callable[[Any, Any], Any]
    rounds: Sequence[Round]
    finish: Callable[[Any], Any]

    @staticmethod
    def of(name: str, prepass: Prepass, needed: Sequence[Any] = ()) -> "Sink":
        count = prepass.count if isinstance(prepass.count, Step) else _Count(prepass.count)
        take = RunningStep(count, [None, *needed])
        return Sink(name, take, prepass.add, prepass.rounds, prepass.conclude)


@dataclass(frozen=True)
class _Count(Step):
    count: Callable[[Any], Any]

    def outputs(self, batch: Any, _: None) -> Iterable[Any]:
        yield self.count(batch)
