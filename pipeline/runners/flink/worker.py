"""`corpusmill-worker`: what a TaskManager starts in Beam's PROCESS environment.

Unlike the boot program in Beam's image, it installs nothing: it runs in the Python that it is in.
With --pool, it starts such workers for the TaskManager beside it, in Beam's EXTERNAL environment.
"""

import argparse
import os
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from pipeline.process import configure_libraries
from pipeline.runners.beam_internals import run_cluster_harness, run_process_pool

POOL_PORT = 50000  # where Beam's image listens when it is run with --worker_pool


def main() -> NoReturn:
    parser = argparse.ArgumentParser(prog="corpusmill-worker", description=__doc__)
    parser.add_argument("--id")
    parser.add_argument("--provision_endpoint")
    parser.add_argument(
        "--pool",
        nargs="?",
        const=POOL_PORT,
        type=int,
        metavar="PORT",
        help=f"be a worker pool on this port of loopback (default: {POOL_PORT})",
    )
    arguments, _ = parser.parse_known_args()
    configure_libraries()
    if arguments.pool is not None:
        if not 0 < arguments.pool < 1 << 16:
            parser.error(f"--pool must be a port from 1 to 65535, got {arguments.pool}")
        _serve_pool(arguments.pool)
    if not (arguments.id and arguments.provision_endpoint):
        parser.error("pass --pool. A TaskManager passes --id and --provision_endpoint.")
    try:
        _serve(arguments.id, arguments.provision_endpoint)
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # its other threads would go on working for a TaskManager that is gone
    os._exit(0)


def _serve_pool(port: int) -> NoReturn:
    """Beam's own command for a pool listens on all interfaces, and runs code for anyone."""
    try:
        run_process_pool(port, Path(sys.argv[0]).absolute())
    except RuntimeError:
        sys.exit(f"corpusmill-worker: error: cannot listen on port {port}. Give --pool a free one.")
    sys.exit(0)


def _serve(worker_id: str, provision_endpoint: str) -> None:
    import grpc
    from apache_beam.portability.api import beam_provision_api_pb2, beam_provision_api_pb2_grpc

    with grpc.insecure_channel(provision_endpoint) as channel:
        service = beam_provision_api_pb2_grpc.ProvisionServiceStub(channel)
        request = beam_provision_api_pb2.GetProvisionInfoRequest()
        info = service.GetProvisionInfo(request, metadata=[("worker_id", worker_id)]).info
    run_cluster_harness(worker_id, info)
