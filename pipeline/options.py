"""What the commands can be told. Each field is a flag; the core and the tasks declare their own."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from corpusmill.batch import TRAIN
from corpusmill.flags import Checked, changed_fields, flag
from corpusmill.reading.options import InputOptions
from corpusmill.shards.options import OutputOptions
from pipeline.tasks.task import Task

if TYPE_CHECKING:
    from corpusmill.building.identity import Identity
    from corpusmill.building.staging import Staging
    from corpusmill.reading.input_plan import InputPlan


@dataclass(frozen=True, kw_only=True)
class RunOptions(Checked):
    """How the job runs. None of these changes the data."""

    workers: int | None = flag(
        None, "local processes, or slots of a local Flink (default: usable cores)", within=(1, 1024)
    )
    verbose: bool = flag(False, "show Beam's logs, and a traceback on failure")


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str
    task: Task
    output: str
    reading: InputOptions
    writing: OutputOptions
    run: RunOptions
    beam_flags: list[str]

    @property
    def output_format(self) -> str:
        return self.writing.output_format or self.task.output_formats[0]

    @property
    def flags(self) -> dict[str, Any]:
        """Those that shape the data, unless they name files or have their default."""
        writing = replace(self.writing, max_rejected=OutputOptions.max_rejected, overwrite=False)
        others = changed_fields(self.reading) | changed_fields(writing)
        return {"task": self.name} | self.task.changed_flags | others

    def has_beam_flag(self, name: str) -> bool:
        return any(each.partition("=")[0] == f"--{name}" for each in self.beam_flags)


@dataclass(frozen=True)
class Build:
    """A job whose input is planned, and that has passed every check."""

    job: Job
    input: "InputPlan"
    identity: "Identity"
    staging: "Staging"


@dataclass(frozen=True, kw_only=True)
class RecipeOptions(RunOptions):
    overwrite: bool = flag(False, "replace datasets that are in the way, and not the recipe's")


@dataclass(frozen=True, kw_only=True)
class InspectOptions(Checked):
    records: int = flag(3, "how many records to show", within=(0, 10_000))
    start: int = flag(0, "number of the first one, from 0", within=(0,))
    split: str = flag(TRAIN, "train, validation or test")
    color: Literal["auto", "always", "never"] = flag("auto", "colour the masked words")
    json: bool = flag(False, "print the manifest and the records as one line of JSON")


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    output: str | None = flag(None, "file to write (default: report.html in DIR)")
