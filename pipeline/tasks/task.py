"""What a task must say for itself. Runners, writing, resuming and viewing are the same for all.

A task's fields are its flags, or steps and other groups that have flags. So that --help
answers at once, its module imports lazily whatever needs Beam, NumPy or the tokenizers.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import Field, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

from etils import epy

from corpusmill.flags import REQUIRED, Checked, flag, flags_of, group, paths_named
from corpusmill.reading.input_file import OwnOutput
from corpusmill.reading.options import InputOptions
from corpusmill.settings import Settings
from corpusmill.shards import formats_holding
from corpusmill.shards.options import OutputFormat, OutputOptions
from corpusmill.steps.curating import Curating, asked_for, written_by
from corpusmill.steps.rewrite import Rewrite
from corpusmill.steps.step import Step
from corpusmill.steps.vocabulary import VocabularyStep
from corpusmill.tokens.options import TokenizerOptions

with epy.lazy_imports():
    from corpusmill import listing
    from corpusmill.reading import input_plan, readers
    from corpusmill.steps import fold, make_records
    from corpusmill.tokens import tokenizer as tokenizers

_UNIT_BYTES_PER_POSITION = 900  # about 200 records a unit
PATHS = "files, folders or globs; local, s3:// or gs://"


def input_flag(default: Any = REQUIRED, help: str = PATHS) -> Any:
    """A flag that names text to read."""
    return flag(default, help, is_path=True, takes_globs=True, for_workers=True, is_input=True)


@dataclass(frozen=True, kw_only=True)
class Task(Checked, ABC):
    """A subclass's docstring is its line in --help."""

    default_text_field: ClassVar[str] = InputOptions.text_field
    # The first is the default.
    output_formats: ClassVar[tuple[OutputFormat, ...]] = formats_holding("fixed")
    seed: int = flag(0, "seed of the masks and of the records' order")
    curating: Any = group(Curating)
    output_format: OutputFormat | None = None  # the flag of that name

    @abstractmethod
    def own_steps(self) -> list[Step]:
        """All that happens between curating the rows and writing the records."""

    @cached_property
    def steps(self) -> list[Step]:
        steps: list[Step] = []
        for step in *self._curating_steps, *self.own_steps():
            steps.append(step.after(steps))
        return steps

    def check_given(self, given: Collection[str]) -> None:
        """Refuses any of the flags that the user gave, if it would do nothing."""

    def reader(self, reading: InputOptions) -> readers.Reader:
        return readers.ArticleReader(reading)

    def plan_input(
        self, reading: InputOptions, writing: OutputOptions, output: OwnOutput
    ) -> input_plan.InputPlan:
        reader = self.with_fields(self.reader(reading))
        return listing.plan_input(self.inputs, reader, num_shards=writing.num_shards, output=output)

    @staticmethod
    def in_units_that_fill(
        input: input_plan.InputPlan, writing: OutputOptions, length: int
    ) -> input_plan.InputPlan:
        """A unit's last record is part empty, so a unit must hold some hundreds to pad under 1%."""
        least = _UNIT_BYTES_PER_POSITION * length
        if input.size >= least * input.unit_count or writing.num_shards:
            return input
        return input_plan.plan_files(input.listing, input.reader, None, least)

    def with_fields(self, reader: readers.Reader) -> readers.Reader:
        """The reader, set to read the fields that the steps need too."""
        steps, written = self._curating_steps, written_by(self._curating_steps)
        needed = dict.fromkeys([*(name for s in steps for name in s.fields), *reader.other_fields])
        return replace(reader, other_fields=(*(n for n in needed if n.casefold() not in written),))

    def folding(self, vocabulary: VocabularyStep) -> list[Step]:
        """What --normalize does for a tokenizer. A vocabulary that is counted lacks nothing."""
        rewriting = Rewrite.among(self._curating_steps)
        if not (rewriting and rewriting.normalize and vocabulary.tokenizer):
            return []
        return [fold.FoldCharacters(rewriting.script, needs=(vocabulary,))]

    def records(self, name: str, new_maker: Any, *needs: Step) -> Step:
        """The last step of a task that makes its records in one. Its flags go into the manifest."""
        return make_records.MakeRecords(new_maker, {"task": name, **self.own_flags}, needs=needs)

    @property
    def tokenizer(self) -> tokenizers.Tokenizer | None:
        """The one that its flags name."""
        vocabularies = (each for each in self.steps if isinstance(each, VocabularyStep))
        return next((each.tokenizer for each in vocabularies), None)

    @property
    def expected(self) -> Settings:
        """What its manifest will say of the shape of its records, as far as a mixture cares."""
        tokenizer = self.tokenizer.settings if self.tokenizer else {}
        return Settings.of(self.own_flags | tokenizer)

    @property
    def inputs(self) -> list[str]:
        return [path for _, path in paths_named(self, "is_input")]

    @property
    def paths_for_workers(self) -> list[tuple[str, str]]:
        """All that workers read for themselves, each with its flag. The rest is staged for them."""
        return paths_named(self, "for_workers")

    @property
    def own_flags(self) -> dict[str, Any]:
        """All but those of curating, and those that name files or tokens."""
        curating = {each.name for _, each in flags_of(self.curating)}
        return {each.name: value for each, value in self._values() if each.name not in curating}

    @property
    def changed_flags(self) -> dict[str, Any]:
        return {each.name: value for each, value in self._values() if value != each.default}

    @property
    def _curating_steps(self) -> list[Step]:
        return asked_for(self.curating)

    def _values(self) -> list[tuple[Field[Any], Any]]:
        """What the other flags name is told by what the steps load."""
        return [
            (each, getattr(holder, each.name))
            for holder, each in flags_of(self)
            if not (each.metadata["is_path"] or isinstance(holder, TokenizerOptions))
        ]
