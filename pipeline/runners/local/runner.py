"""Beam's FnApiRunner, on this machine."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from corpusmill.reading.input_plan import InputPlan
from pipeline.options import Build, Job
from pipeline.process import import_beam
from pipeline.runners.beam_internals import confine_local_servers, pool_environment
from pipeline.runners.local.family import SMALL_INPUT_BYTES, Family
from pipeline.runners.local.worker_pool import WorkerPool, worker_count
from pipeline.runners.runner import Runner


class LocalRunner(Runner):
    runs_in_this_process = True

    def __init__(self, job: Job, early: Family | None = None) -> None:
        super().__init__(job)
        self._pool = WorkerPool(verbose=job.run.verbose, early=early)

    @contextmanager
    def getting_ready(self, plans: Sequence[InputPlan]) -> Iterator[None]:
        """The same workers serve every pipeline until the block ends."""
        with self._pool as pool:
            if self._uses_pool and not self.is_dry_run:
                pool.start(max(map(self.worker_count, plans), default=0))
            yield

    @contextmanager
    def new_pipeline(self, builds: Sequence[Build]) -> Iterator[Any]:
        (build,) = builds
        count = self.worker_count(build.input)
        self.takers = count if isinstance(build.staging.output, Path) else None
        with ExitStack() as on_failure:
            pool = on_failure.enter_context(self._pool)  # none may write while we tidy up
            import_beam()  # only now, so that the workers import it while we do
            import apache_beam as beam
            from apache_beam.options.pipeline_options import DirectOptions
            from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner

            confine_local_servers()
            direct = self.options.view_as(DirectOptions)
            direct.direct_num_workers = count
            if self._uses_pool:
                direct.direct_running_mode = "in_memory"  # any other replaces the environment
            environment = pool_environment(pool.serve) if self._uses_pool and count > 1 else None
            yield beam.Pipeline(FnApiRunner(default_environment=environment), self.options)
            on_failure.pop_all()

    def does_without_beam(self, input: InputPlan) -> bool:
        is_small = input.size < SMALL_INPUT_BYTES and self.worker_count(input) == 1
        return is_small and not self.job.beam_flags

    @cached_property  # since `new_pipeline` changes that option
    def _uses_pool(self) -> bool:
        return self._flag("direct_running_mode") in (None, "multi_processing")

    def worker_count(self, input: InputPlan) -> int:
        return worker_count(self.job.run.workers or self._flag("direct_num_workers"), input)

    def check_health(self) -> None:
        self._pool.check()

    def _flag(self, name: str) -> Any:
        return self.options.get_all_options()[name] if self.job.has_beam_flag(name) else None
