"""Keeps the servers of Beam's Python half on loopback. It has no setting for that.

They authenticate nobody, and their clients all call `localhost`.
"""

from types import ModuleType, SimpleNamespace
from typing import Any

import grpc


def confine_servers(*modules: ModuleType) -> None:
    """Gives these modules of Beam's a `grpc` of their own, so that no other server changes."""
    for module in modules:
        vars(module)["grpc"] = SimpleNamespace(**vars(grpc) | {"server": _loopback_server})


def _loopback_server(*arguments: Any, **options: Any) -> Any:
    server = grpc.server(*arguments, **options)
    listen = server.add_insecure_port
    server.add_insecure_port = lambda address: listen(address.replace("[::]", "127.0.0.1"))
    return server
