"""What a step may say of itself. Its flags, its place in a recipe, a build's identity, the dry run
and its public transform all come from that. docs/development.md has an example.

So that --help answers at once, a step that has flags imports lazily whatever needs NumPy.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import iadd
from typing import Any, ClassVar, NamedTuple

from corpusmill.batch import Batch
from corpusmill.dataset.manifest import Manifest
from corpusmill.flags import Checked, flags_of
from corpusmill.reuse import reused
from corpusmill.rounds import Round
from corpusmill.storage import Location


@dataclass(frozen=True)
class Step(Checked):
    """One thing that is done to each batch. Its fields are its settings, and may be flags.

    A step has one value: what it loads on the launcher, or what its prepass finds. Each worker
    prepares that once, and processes batches with the result.
    """

    version: ClassVar[int] = 1  # to be raised when the same settings come to give another result
    # Whether it remembers anything from a unit's first batch to its last.
    keeps_state: ClassVar[bool] = False
    # Whether it is so slow that a build which reads twice should keep its results.
    is_slow: ClassVar[bool] = False
    reasons: ClassVar[Sequence[str]] = ()  # for which it drops rows, in their order
    modules: ClassVar[Sequence[str]] = ()  # those of an extra that its workers need
    # Whether its value is code. That travels in the graph, and never through the staging folder, so
    # that whoever can write to the output still cannot make a worker run code.
    loads_code: ClassVar[bool] = False

    needs: tuple[Step, ...] = field(default=(), kw_only=True)  # whose values `prepare` also gets

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def is_asked_for(self) -> bool:
        return any(getattr(holder, each.name) != each.default for holder, each in flags_of(self))

    @property
    def fields(self) -> Sequence[str]:
        """The fields of a row that must be read along with its text."""
        return ()

    @property
    def fields_written(self) -> Sequence[str]:
        """Later steps find these as if the row had come with them."""
        return ()

    def after(self, earlier: Sequence[Step]) -> Step:
        """This step as it must be to follow those."""
        return self

    def load(self) -> Any:
        """Reads and checks the files that its flags name, before any work starts."""
        return None

    @cached_property
    def loaded(self) -> Any:
        return reused(("loaded", self.name), self, self.load)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "loaded"}

    def contents(self) -> Mapping[str, Any]:
        """What it loaded, for the build's identity: JSON values, under names that users know."""
        names = [each.name for _, each in flags_of(self) if each.metadata["is_path"]]
        return {(names or [self.name])[0]: self.loaded}

    def large_files(self) -> Mapping[str, Location]:
        """Files to be copied to the staging folder for the workers, by their names there."""
        return {}

    def value_with_files_in(self, folder: Location) -> Any:
        return self.loaded

    def datasets(self) -> Mapping[str, str]:
        """The identity of each other dataset that its result depends on, by name."""
        return {}

    @staticmethod
    def to_text(value: Any, /) -> str:
        """Its value is staged for the workers in this form."""
        return json.dumps(value, ensure_ascii=False)

    @staticmethod
    def from_text(text: str, /) -> Any:
        return json.loads(text)

    def prepass(self, scratch: Scratch) -> Prepass | None:
        """What it must learn of all the input before it can take the first batch."""
        return None

    def prepare(self, value: Any, /, *needed: Any, **_: Any) -> Any:
        """Makes the tables that it works with."""
        return value

    def process(self, batch: Batch[Any], prepared: Any, /) -> Batch[Any]:
        return batch

    def outputs(self, batch: Any, prepared: Any, /) -> Iterable[Any]:
        """A step that makes several batches of one defines this in place of `process`."""
        yield self.process(batch, prepared)

    @property
    def only_holds_a_value(self) -> bool:
        return (type(self).process, type(self).outputs) == (Step.process, Step.outputs)

    def for_sample(self) -> Step:
        """This step as a dry run tries it."""
        return self

    def unknown_from_sample(self, *, is_whole: bool) -> str | None:
        """What a dry run cannot tell of it."""
        return None

    @staticmethod
    def summary(manifest: Manifest) -> Iterable[tuple[str, str]]:
        """Labelled lines for the summary and the report, which count what it dropped anyway."""
        return ()

    @classmethod
    def drops(cls, manifest: Manifest) -> Mapping[str, int]:
        """How many rows it dropped, by reason."""
        return {r: manifest.dropped[r]["articles"] for r in cls.reasons if r in manifest.dropped}

    @staticmethod
    def warning(manifest: Manifest) -> str | None:
        """What in the finished dataset shows that its flags may not have done what was meant."""
        return None


class Scratch(NamedTuple):
    """A prepass's own folder, which all workers share. They may write to it while it is wanted."""

    folder: Location
    is_wanted: Callable[[], bool]


@dataclass(frozen=True)
class Prepass:
    """An earlier reading of all the input, which gives a step its value.

    `count` makes a part of each batch, and `add` puts a part into a total, which it may change.
    Parts come in any order. The total then goes through any `rounds`, and last to `conclude`.
    """

    count: Step | Callable[[Batch[Any]], Any]  # a Step gives its parts as its outputs
    conclude: Callable[[Any], Any]
    add: Callable[[Any, Any], Any] = iadd
    rounds: Sequence[Round] = ()
    value: Any = None  # in place of what `conclude` gives, where the findings are in the scratch
    tidy_up: Callable[[], None] | None = None  # once the prepass is known to be finished
    # Prepasses share one reading, in which no row is dropped yet for what another of them finds.
    # So one that must see exactly the rows that stay waits for any before it that drops rows.
    drops_rows: bool = False
    is_exact: bool = False
