"""Every use of Beam's private or unstable names. `test_beam_internals.py` checks each of them.

Each function imports what it needs, since workers and the launcher need different parts, and the
launcher starts its workers before it imports Beam.
"""

import logging
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

Serve = Callable[[str, str], None]  # takes a pipeline's control address and a worker's id

_POOL_URN = "corpusmill:env:worker_pool:v1"


def flag_parser(base: type[ArgumentParser], prog: str) -> ArgumentParser:
    """A parser of that class with the flags of every `PipelineOptions`."""
    from apache_beam.options.pipeline_options import PipelineOptions, _BeamArgumentParser

    parser_class = type(base.__name__, (base, _BeamArgumentParser), {})
    parser: _BeamArgumentParser = parser_class(prog=prog, conflict_handler="resolve")
    for group in PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)
    return parser


def flags_of_this_worker() -> dict[str, Any]:
    from apache_beam.options.value_provider import RuntimeValueProvider

    return RuntimeValueProvider.runtime_options or {}


def confine_local_servers() -> None:
    from apache_beam.runners.portability.fn_api_runner import worker_handlers

    _confine(worker_handlers)


def confine_all_servers() -> None:
    """Also those for an uber jar's files, for `--job_endpoint embed`, and for LOOPBACK workers."""
    from apache_beam.runners.portability import abstract_job_service, local_job_service
    from apache_beam.runners.worker import worker_pool_main

    confine_local_servers()
    _confine(abstract_job_service, local_job_service, worker_pool_main)


def _confine(*modules: ModuleType) -> None:
    """Keeps these modules' servers, which authenticate nobody, on loopback.

    Beam has no setting for that. They get a `grpc` of their own, so that no other server changes.
    """
    import grpc

    def loopback_server(*arguments: Any, **options: Any) -> Any:
        server = grpc.server(*arguments, **options)
        listen = server.add_insecure_port
        server.add_insecure_port = lambda address: listen(address.replace("[::]", "127.0.0.1"))
        return server

    for module in modules:
        vars(module)["grpc"] = SimpleNamespace(**vars(grpc) | {"server": loopback_server})


def pool_environment(serve: Serve) -> Any:
    """An environment in which FnApiRunner calls `serve` in place of starting a worker."""
    from apache_beam.runners.portability.fn_api_runner.worker_handlers import GrpcWorkerHandler
    from apache_beam.transforms.environments import Environment, python_sdk_capabilities

    class Handler(GrpcWorkerHandler):
        def host_from_worker(self) -> str:
            return "127.0.0.1"  # "localhost" would try IPv6 first

        def start_worker(self) -> None:
            serve(self.control_address, self.worker_id)

        def stop_worker(self) -> None:
            """The pool does that."""

    class PoolEnvironment(Environment):
        def to_runner_api_parameter(self, context: Any) -> tuple[str, bytes]:
            return _POOL_URN, b""

    Handler.register_environment(_POOL_URN, bytes)(lambda _, *args: Handler(*args))
    return PoolEnvironment(python_sdk_capabilities())


def local_harness() -> tuple[Serve, logging.Logger]:
    """What runs a pipeline's bundles in this process, and where it logs a bundle's exception."""
    from apache_beam.runners.worker import sdk_worker

    def serve(control_address: str, worker_id: str) -> None:
        sdk_worker.SdkHarness(control_address, worker_id=worker_id).run()

    return serve, logging.getLogger(sdk_worker.__name__)


def run_cluster_harness(worker_id: str, provision: Any) -> None:
    """Runs bundles in this process for the runner that sent this `ProvisionInfo`."""
    from apache_beam.runners.worker.sdk_worker_main import create_harness
    from google.protobuf.json_format import MessageToJson

    _, harness, _ = create_harness(
        {
            "WORKER_ID": worker_id,
            "PIPELINE_OPTIONS": MessageToJson(provision.pipeline_options),
            "CONTROL_API_SERVICE_DESCRIPTOR": str(provision.control_endpoint),
            "LOGGING_API_SERVICE_DESCRIPTOR": str(provision.logging_endpoint),
            "RUNNER_CAPABILITIES": " ".join(provision.runner_capabilities),
        }
    )
    harness.run()


def run_process_pool(port: int, program: Path) -> None:
    """Starts `program` for each worker that is asked for on this port of loopback."""
    from apache_beam.runners.worker import worker_pool_main

    _confine(worker_pool_main)
    worker_pool_main.main([f"--service_port={port}", f"--container_executable={program}"])


@contextmanager
def thread_pool() -> Iterator[str]:
    """Yields the address of a pool whose workers are threads of this process.

    This is Beam's LOOPBACK environment, made to work with more than one TaskManager.
    """
    import grpc
    from apache_beam.portability.api import beam_fn_api_pb2, beam_fn_api_pb2_grpc
    from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer

    class Threads(BeamFnExternalWorkerPoolServicer):
        def StopWorker(self, stop_worker_request: Any, unused_context: Any) -> Any:  # noqa: N802
            """TaskManagers all use the same ids, so Beam's would stop another's worker.

            A worker ends by itself when its TaskManager hangs up.
            """
            return beam_fn_api_pb2.StopWorkerResponse()

    server = grpc.server(ThreadPoolExecutor())
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(Threads(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(grace=None)


def flink_job_server_jar(options: Any) -> Path:
    """The one that the flags name, or else the one that Beam downloads."""
    from apache_beam.runners.portability.flink_runner import FlinkJarJobServer

    server = FlinkJarJobServer(options)
    return Path(server.local_jar(server.path_to_jar())).absolute()


def as_submitted(pipeline: Any, options: Any) -> tuple[Any, Any]:
    """The two messages that Beam would send to a job server: the graph, and the options."""
    from apache_beam.runners.portability.portable_runner import JobServiceHandle, PortableRunner

    graph = PortableRunner._optimize_pipeline(pipeline, options)
    return graph, JobServiceHandle.encode_pipeline_options(options.get_all_options())
