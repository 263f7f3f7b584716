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
    from apache_beam.runners.worker import worker_pool_main

    from pipeline.runners.loopback import confine_servers

    confine_servers(worker_pool_main)
    program = Path(sys.argv[0]).absolute()
    try:
        worker_pool_main.main([f"--service_port={port}", f"--container_executable={program}"])
    except RuntimeError:
        sys.exit(f"corpusmill-worker: error: cannot listen on port {port}. Give --pool a free one.")
    sys.exit(0)


def _serve(worker_id: str, provision_endpoint: str) -> None:
    import grpc
    from apache_beam.portability.api import beam_provision_api_pb2, beam_provision_api_pb2_grpc
    from apache_beam.runners.worker.sdk_worker_main import create_harness
    from google.protobuf.json_format import MessageToJson

    with grpc.insecure_channel(provision_endpoint) as channel:
        service = beam_provision_api_pb2_grpc.ProvisionServiceStub(channel)
        request = beam_provision_api_pb2.GetProvisionInfoRequest()
        info = service.GetProvisionInfo(request, metadata=[("worker_id", worker_id)]).info
    _, harness, _ = create_harness(
        {
            "WORKER_ID": worker_id,
            "PIPELINE_OPTIONS": MessageToJson(info.pipeline_options),
            "CONTROL_API_SERVICE_DESCRIPTOR": str(info.control_endpoint),
            "LOGGING_API_SERVICE_DESCRIPTOR": str(info.logging_endpoint),
            "RUNNER_CAPABILITIES": " ".join(info.runner_capabilities),
        }
    )
    harness.run()
