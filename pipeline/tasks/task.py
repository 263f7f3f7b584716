"""What a task must say for itself. Runners, writing, resuming and viewing are the same for all.

A task's fields are its flags. So that --help answers at once, a task's module imports Beam,
NumPy and the tokenizers only inside the methods that use them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

from corpusmill.settings import REQUIRED, InputOptions, OutputOptions, SpecialTokenOptions, flag

if TYPE_CHECKING:
    from corpusmill.dataset.briefing import Briefing
    from corpusmill.dataset.staging import Staging
    from corpusmill.reading.plan import Plan
    from corpusmill.reading.readers import Reader
    from corpusmill.storage import Location

PATHS = "files, folders or globs; local, s3:// or gs://"
LOWER_CASE = "lower-case (default: if the vocabulary has no capitals)"


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A subclass's docstring is its line in --help."""

    default_text_field: ClassVar[str] = InputOptions.text_field
    seed: int = flag(0, "seed of the masks and of the records' order")

    @property
    @abstractmethod
    def inputs(self) -> list[str]: ...

    @abstractmethod
    def plan(self, reading: InputOptions, writing: OutputOptions, output: Location) -> Plan: ...

    @abstractmethod
    def briefing(self) -> Briefing:
        """Load and check what the flags name, before any work starts."""

    def cleaning(self, staging: Staging) -> Any:
        """Any transform that the rows go through, before the surveys and before `records`."""
        return None

    def local_check(self) -> Any:
        """Any transform that must pass all the input before a survey may shuffle in memory."""
        return None

    def surveys(self, staging: Staging) -> list[Any]:
        """The `Survey` transforms that must see all the input before a record can be made."""
        return []

    @abstractmethod
    def records(self, rows: Any, staging: Staging) -> Any:
        """From the PCollection of the rows, to that of the records."""

    @property
    def passes(self) -> int:
        return 1

    @property
    def settings(self) -> dict[str, Any]:
        """The flags, but for those that name files or tokens: the tokenizer tells of those."""
        tokens = [each.name for each in fields(SpecialTokenOptions)]
        kept = [each.name for each in fields(self) if not each.metadata["is_path"]]
        return {name: getattr(self, name) for name in kept if name not in tokens}


@dataclass(frozen=True, kw_only=True)
class OneInputTask(Task):
    input: list[str] = flag(REQUIRED, PATHS, is_path=True)

    @property
    def inputs(self) -> list[str]:
        return self.input

    @abstractmethod
    def reader(self, reading: InputOptions) -> Reader: ...

    def plan(self, reading: InputOptions, writing: OutputOptions, output: Location) -> Plan:
        from corpusmill.reading.plan import plan_input

        reader = self.reader(reading)
        return plan_input(self.input, reader, num_shards=writing.num_shards, output=output)
