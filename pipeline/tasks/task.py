"""What a task must say for itself. Runners, writing, resuming and viewing are the same for all.

A task's fields are its flags, or groups of flags that it shares with others. So that --help
answers at once, its module imports lazily whatever needs Beam, NumPy or the tokenizers.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from etils import epy

from corpusmill.flags import REQUIRED, flag, flags_of
from corpusmill.reading.options import InputOptions
from corpusmill.shards import formats_holding
from corpusmill.shards.options import OutputFormat, OutputOptions
from corpusmill.tokens.options import SpecialTokenOptions

with epy.lazy_imports():
    from corpusmill import listing
    from corpusmill.building import assets as staged
    from corpusmill.reading import input_plan as planning
    from corpusmill.reading import readers

if TYPE_CHECKING:
    from corpusmill.reading.input_file import OwnOutput
    from transforms.step import Transform

PATHS = "files, folders or globs; local, s3:// or gs://"


def shared_paths_flag(default: Any, help: str, **more: bool) -> Any:
    """A flag that names what the workers read for themselves."""
    metadata = {"help": help, "is_path": True, "for_workers": True, **more}
    return field(default=default, metadata=metadata)


def input_flag(default: Any = REQUIRED, help: str = PATHS) -> Any:
    """A flag that names text to read."""
    return shared_paths_flag(default, help, is_input=True)


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A subclass's docstring is its line in --help."""

    default_text_field: ClassVar[str] = InputOptions.text_field
    # The first is the default.
    output_formats: ClassVar[tuple[OutputFormat, ...]] = formats_holding("fixed")
    seed: int = flag(0, "seed of the masks and of the records' order")

    @abstractmethod
    def steps(self, assets: staged.Assets) -> list[Transform]:
        """All that happens between reading the input and writing the records."""

    def for_format(self, name: OutputFormat | None, given: Collection[str]) -> Task:
        """This task as it is for one of its `output_formats`. `given` names the user's flags."""
        return self

    def for_sample(self) -> Task:
        """This task as a dry run tries it, on a sample of the input."""
        return self

    def reader(self, reading: InputOptions) -> readers.Reader:
        return readers.ArticleReader(reading)

    def plan(
        self, reading: InputOptions, writing: OutputOptions, output: OwnOutput
    ) -> planning.InputPlan:
        reader = self.reader(reading)
        return listing.plan_input(self.inputs, reader, num_shards=writing.num_shards, output=output)

    def load(self) -> staged.Loaded:
        """Load and check what the flags name, such as a tokenizer, before any work starts."""
        return staged.Loaded()

    @cached_property
    def loaded(self) -> staged.Loaded:
        return self.load()

    @property
    def record_shape(self) -> dict[str, Any]:
        """By flag, what its records must have in common with those that they are mixed with."""
        return {}

    @property
    def inputs(self) -> list[str]:
        names = [each.name for _, each in flags_of(self) if "is_input" in each.metadata]
        return [path for name in names for path in getattr(self, name) or ()]

    @property
    def paths_for_workers(self) -> list[tuple[str, str]]:
        """All that workers read for themselves, each with its flag. The rest is staged for them."""
        return [
            (f"--{each.name}", path)
            for holder, each in flags_of(self)
            if "for_workers" in each.metadata
            for path in getattr(holder, each.name) or ()
        ]

    @property
    def settings(self) -> dict[str, Any]:
        """The flags, but for those that name files or tokens: the tokenizer tells of those."""
        return {
            each.name: getattr(holder, each.name)
            for holder, each in flags_of(self)
            if not (each.metadata["is_path"] or isinstance(holder, SpecialTokenOptions))
        }
