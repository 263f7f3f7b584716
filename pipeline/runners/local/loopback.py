"""Keeps FnApiRunner's servers on loopback. It has no setting for that, and no authentication."""

from types import SimpleNamespace
from typing import Any

import grpc
from apache_beam.runners.portability.fn_api_runner import worker_handlers


def confine_servers() -> None:
    """Its module is given a `grpc` of its own, so that no other server in this process changes."""
    vars(worker_handlers)["grpc"] = SimpleNamespace(**vars(grpc) | {"server": _loopback_server})


def _loopback_server(*arguments: Any, **options: Any) -> Any:
    server = grpc.server(*arguments, **options)
    listen = server.add_insecure_port
    server.add_insecure_port = lambda address: listen(address.replace("[::]", "127.0.0.1"))
    return server
