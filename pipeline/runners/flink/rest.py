"""The little that the launcher asks of Flink's REST API."""

import errno
import socket
from typing import Any
from urllib.parse import urlsplit

import requests

from corpusmill.errors import CorpusmillError, UsageError

_TIMEOUT_SECONDS = 30
_ENDED = ("FINISHED", "FAILED", "CANCELED")


class Flink:
    def __init__(self, master: str) -> None:
        self.url = (master if "://" in master else f"http://{master}").rstrip("/")
        try:
            parts = urlsplit(self.url)
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not host or not port:
            raise UsageError(f"--flink_master must be HOST:PORT, got {master!r}")
        self._session = requests.Session()
        self._session.trust_env = False  # Flink's own client uses no proxy either

    def is_on_this_machine(self) -> bool:
        """Whether the TaskManagers are. The master's address cannot tell: it may be forwarded."""
        addresses = [urlsplit(each["path"]) for each in self._task_managers()]
        return all(_is_taken_here(each.hostname, each.port) for each in addresses)

    def request(self, path: str, method: str = "GET") -> Any:
        try:
            response = self._session.request(method, self.url + path, timeout=_TIMEOUT_SECONDS)
            response.raise_for_status()
            return response.json()
        except requests.RequestException as error:
            raise CorpusmillError(
                f"no Flink answers at {self.url} ({type(error).__name__}). --flink_master takes "
                "the host and port of the JobManager's web interface."
            ) from None

    def version(self) -> str:
        """Major and minor, as in 1.20."""
        return ".".join(self.request("/config")["flink-version"].split(".")[:2])

    def slots(self) -> list[int]:
        """Of each TaskManager."""
        return [each["slotsNumber"] for each in self._task_managers()]

    def has_failed(self, job_name: str) -> bool:
        """Whether the latest job of this name has."""
        jobs = self._jobs(job_name)
        # The overview is cached for some seconds, and this is not.
        status = self.request(f"/jobs/{jobs[-1]['jid']}/status")["status"] if jobs else None
        return status in ("FAILING", "FAILED")

    def cancel(self, job_name: str) -> None:
        for job in self._jobs(job_name):
            if job["state"] not in _ENDED:
                self.request(f"/jobs/{job['jid']}?mode=cancel", "PATCH")

    def _task_managers(self) -> list[dict[str, Any]]:
        return [*self.request("/taskmanagers")["taskmanagers"]]

    def _jobs(self, name: str) -> list[dict[str, Any]]:
        jobs = [job for job in self.request("/jobs/overview")["jobs"] if job["name"] == name]
        return sorted(jobs, key=lambda job: job["start-time"])


def _is_taken_here(host: str | None, port: int | None) -> bool:
    """Whether the address is this machine's, and some process here listens on that port."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in (host or "") else socket.AF_INET) as probe:
            probe.bind((host or "", port or 0))
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False
