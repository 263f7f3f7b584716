"""What `build` needs of any runner. Importing this does not import Beam."""

import logging
import re
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

from corpusmill import errors
from corpusmill.errors import CorpusmillError
from corpusmill.reading.input_plan import InputPlan
from pipeline.options import Build, Job

_POLL_SECONDS = 0.2

_GRACE_SECONDS = 15  # for a pipeline that lost a thread only because it was shutting down

_OUR_ERROR = re.compile(r"corpusmill\.errors\.(\w+Error): (.*?)(?: \[while running '.*)?$", re.M)


class Runner(ABC):
    runs_in_this_process = False
    translates_dry_runs = False  # whether Beam stops short of submitting when given --dry_run
    builds_at_once = 1  # of a recipe's, in one pipeline

    def __init__(self, job: Job) -> None:
        self.job = job
        self.takers: int | None = None  # workers that can take units as they become free
        self.left_running = False  # whether a job may go on without this process

    @cached_property
    def options(self) -> Any:
        from pipeline.runners.beam_flags import beam_options

        return beam_options(self.job.beam_flags)

    @property
    def is_dry_run(self) -> bool:
        return self.job.has_beam_flag("dry_run") and self.options.get_all_options()["dry_run"]

    def check(self, job: Job) -> None:  # noqa: B027 (optional)
        """Refuse a job that cannot run here."""

    def for_next_pipeline(self) -> "Runner":
        return self

    def does_without_beam(self, input: InputPlan) -> bool:
        """Whether it is so small, and so near, that the launcher may just call the steps."""
        return False

    def getting_ready(self, plans: Sequence[InputPlan]) -> AbstractContextManager[None]:
        """Start whatever can start while the launcher loads the tokenizer and checks the input."""
        return nullcontext()

    @abstractmethod
    def new_pipeline(self, builds: Sequence[Build]) -> AbstractContextManager[Any]:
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


class RunningPipeline:
    def __init__(self, execute: Callable[[], None], *, needs_all_threads: bool = True) -> None:
        self._needs_all_threads = needs_all_threads
        self.failure: str | None = None  # a traceback
        self._crash: tuple[float, str] | None = None
        # When a connection breaks, one of Beam's threads dies, and the others wait for ever.
        threading.excepthook = self._note_crash
        self._thread = threading.Thread(target=self._run, args=(execute,), daemon=True)
        self._thread.start()

    def wait(self, seconds: float) -> bool:
        """Whether it has ended, well or badly."""
        self._thread.join(seconds)
        if not self._thread.is_alive():
            return True
        if self._crash and time.monotonic() > self._crash[0] + _GRACE_SECONDS:
            self.failure = self._crash[1]
        return self.failure is not None

    def _run(self, execute: Callable[[], None]) -> None:
        try:
            execute()
        except BaseException:
            self.failure = traceback.format_exc()

    def _note_crash(self, crash: threading.ExceptHookArgs) -> None:
        text = "".join(traceback.format_exception(crash.exc_value))
        logging.error("a thread of the runner failed: %s", text)
        if self._needs_all_threads:
            self._crash = self._crash or (time.monotonic(), text)


def error_from_traceback(text: str) -> errors.CorpusmillError:
    """
    >>> error_from_traceback("corpusmill.errors.InputError: a.gz: cut. [while running 'Read']")
    InputError('a.gz: cut.')
    """
    if match := _OUR_ERROR.search(text):
        error: errors.CorpusmillError = getattr(errors, match[1], errors.CorpusmillError)(match[2])
        return error
    return errors.CorpusmillError(
        f"the pipeline failed: {root_cause(text)}. --verbose shows where."
    )


def root_cause(text: str) -> str:
    """The last line of a traceback that is not a frame. Java's are indented, like Python's."""
    last_line = [line for line in text.strip().splitlines() if line[:1].strip()][-1]
    return re.sub(r"^Caused by: |^RuntimeError: Pipeline \S+ failed in state ", "", last_line)
