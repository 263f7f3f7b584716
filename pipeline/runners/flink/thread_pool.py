"""Workers as threads: Beam's LOOPBACK environment, made to work with more than one TaskManager."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from apache_beam.portability.api import beam_fn_api_pb2, beam_fn_api_pb2_grpc
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer

from pipeline.runners.flink.java import HOST


class _Threads(BeamFnExternalWorkerPoolServicer):
    def StopWorker(self, stop_worker_request: Any, unused_context: Any) -> Any:  # noqa: N802
        """TaskManagers all use the same ids, so Beam's would stop another's worker.

        A worker ends by itself when its TaskManager hangs up.
        """
        return beam_fn_api_pb2.StopWorkerResponse()


@contextmanager
def loopback_pool() -> Iterator[str]:
    """Yields the address of a pool whose workers are threads of this process."""
    server = grpc.server(ThreadPoolExecutor())
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(_Threads(), server)
    port = server.add_insecure_port(f"{HOST}:0")
    server.start()
    try:
        yield f"{HOST}:{port}"
    finally:
        server.stop(grace=None)
