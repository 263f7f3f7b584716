"""An HTTP proxy that makes a server on this machine seem far away, or unreliable.

The tests use it too. `python -m benchmarks.proxy PORT HOST:PORT` only forwards a port.
"""

import re
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

# What can befall a request, apart from an answer with a status of our choice.
CUT_BEFORE, CUT_AFTER, CUT_MIDWAY = "not delivered", "not answered", "half answered"

_REQUEST_LINE = re.compile(rb"(?:GET|HEAD|PUT|POST|PATCH|DELETE) /\S* HTTP/1\.1")
_BUFFER_BYTES = 1 << 20

Fault = int | str | None


class Proxy:
    """Listens on loopback. Change `delay` and `fault` at any time."""

    def __init__(self, target: str, port: int = 0) -> None:
        self.delay = 0.0  # seconds, each time that it is the client's turn to speak
        self.fault: Callable[[str], Fault] = lambda request: None
        self.requests: list[str] = []  # the first line of each
        self.target = target
        self._listener = socket.create_server(("127.0.0.1", port), backlog=512)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def serve(self) -> None:
        with suppress(OSError):  # we were closed
            while True:
                connection = _Connection(self, self._listener.accept()[0])
                threading.Thread(target=connection.relay, daemon=True).start()


class _Connection:
    def __init__(self, proxy: Proxy, client: socket.socket) -> None:
        self._proxy, self._client = proxy, client
        self._was_answered = True
        self._fault: Fault = None

    def relay(self) -> None:
        host, _, port = self._proxy.target.rpartition(":")
        with suppress(OSError), self._client, socket.create_connection((host, int(port))) as server:
            for end in self._client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._relay_answers, args=(server,), daemon=True).start()
            try:
                self._relay_requests(server)
            finally:
                server.shutdown(socket.SHUT_RDWR)

    def _relay_requests(self, server: socket.socket) -> None:
        while data := self._client.recv(_BUFFER_BYTES):
            if self._was_answered:
                self._was_answered = False
                time.sleep(self._proxy.delay)
                if line := _REQUEST_LINE.match(data):
                    self._proxy.requests.append(request := line[0].decode())
                    self._fault = self._proxy.fault(request)
                if isinstance(self._fault, int):
                    refusal = b"HTTP/1.1 %d No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
                    self._client.sendall(refusal % self._fault)
            if self._fault == CUT_BEFORE:
                return
            if not isinstance(self._fault, int):
                server.sendall(data)

    def _relay_answers(self, server: socket.socket) -> None:
        with suppress(OSError):
            while data := server.recv(_BUFFER_BYTES):
                self._was_answered = True
                if self._fault and not data.startswith(b"HTTP/1.1 100"):
                    self._client.sendall(data[:-1] if self._fault == CUT_MIDWAY else b"")
                    break
                self._client.sendall(data)
        with suppress(OSError):
            self._client.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    Proxy(sys.argv[2], int(sys.argv[1])).serve()
