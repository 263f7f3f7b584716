"""A Beam environment that has FnApiRunner use our worker processes in place of starting its own."""

from typing import Any, ClassVar

from apache_beam.runners.portability.fn_api_runner.worker_handlers import (
    GrpcWorkerHandler,
    WorkerHandler,
)
from apache_beam.transforms.environments import Environment, python_sdk_capabilities

from pipeline.runners.local.worker_pool import WorkerPool

_URN = "corpusmill:env:worker_pool:v1"


class PoolEnvironment(Environment):
    def __init__(self, pool: WorkerPool) -> None:
        super().__init__(python_sdk_capabilities())
        _Handler.pool = pool

    def to_runner_api_parameter(self, context: Any) -> tuple[str, bytes]:
        return _URN, b""


class _Handler(GrpcWorkerHandler):
    pool: ClassVar[WorkerPool]

    def host_from_worker(self) -> str:
        return "127.0.0.1"  # "localhost" would try IPv6 first

    def start_worker(self) -> None:
        self.pool.serve(self.control_address, self.worker_id)

    def stop_worker(self) -> None:
        """The pool does that."""


WorkerHandler.register_environment(_URN, bytes)(lambda _, *args: _Handler(*args))
