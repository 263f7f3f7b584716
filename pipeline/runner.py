"""What `build` needs of any runner. Importing this does not import Beam."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

from corpusmill.dataset.staging import Staging
from corpusmill.errors import CorpusmillError
from corpusmill.reading.plan import Plan
from pipeline.failures import error_from_traceback
from pipeline.options import Job
from pipeline.running import RunningPipeline

_POLL_SECONDS = 0.2


class Runner(ABC):
    runs_in_this_process = False
    translates_dry_runs = False  # whether Beam stops short of submitting when given --dry_run

    def __init__(self, job: Job) -> None:
        self.job = job
        self.takers: int | None = None  # workers that can take units as they become free
        self.left_running = False  # whether a job may go on without this process

    @cached_property
    def options(self) -> Any:
        from pipeline.beam_flags import beam_options

        return beam_options(self.job.beam_flags)

    @property
    def is_dry_run(self) -> bool:
        return self.job.has_beam_flag("dry_run") and self.options.get_all_options()["dry_run"]

    def check_plan(self, plan: Plan) -> None:  # noqa: B027 (optional)
        """Refuse what this runner cannot do with this input."""

    def getting_ready(self, plan: Plan) -> AbstractContextManager[None]:
        """Start whatever can start while the launcher loads the tokenizer and checks the input."""
        return nullcontext()

    @abstractmethod
    def new_pipeline(self, plan: Plan, staging: Staging) -> AbstractContextManager[Any]:
        """An empty pipeline, with all that it needs running until the block ends."""

    def execute(self, pipeline: Any) -> None:
        pipeline.run().wait_until_finish()

    def check_health(self) -> None:  # noqa: B027 (optional)
        """Raise if a process that the pipeline depends on has stopped."""

    def explain(self, failure: str) -> CorpusmillError:
        return error_from_traceback(failure)

    def run(self, pipeline: Any, on_poll: Callable[[], None]) -> None:
        """Wait for the pipeline, and raise its failure or a worker's as soon as there is one."""
        running = RunningPipeline(
            lambda: self.execute(pipeline), needs_all_threads=self.runs_in_this_process
        )
        while not running.wait(_POLL_SECONDS):
            self.check_health()
            on_poll()
        if running.failure:
            self.check_health()  # a lost worker explains more than the broken connection to it
            error = self.explain(running.failure)
            error.add_note(running.failure)
            raise error
