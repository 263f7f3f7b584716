"""Java processes that end when the launcher does, however it ends."""

import itertools
import os
import secrets
import shutil
import signal
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from corpusmill.errors import CorpusmillError, UsageError

HOST = "127.0.0.1"

# Standard input is a pipe from the launcher. When it closes, the whole process group is killed.
_WATCHDOG = 'exec 3<&0; (read _ <&3; kill -s KILL 0) & exec "$@" 3<&- </dev/null'
# Flink's serializers reach into these.
_OPENED = ("java.lang", "java.net", "java.io", "java.nio", "java.text", "java.time", "java.util")

JVM_FLAGS = (
    "-XX:TieredStopAtLevel=1",  # Python does the work, so a quick start is worth more than speed
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED),
)


# Below those that the system gives to connections, which could take one before its server does.
_PORTS = range(10_000, 30_000)
_places = itertools.count(secrets.randbelow(len(_PORTS)))


def free_port() -> int:
    """Never the same twice running, since the caller's server may not have started yet."""
    for place in itertools.islice(_places, len(_PORTS)):
        port = _PORTS[place % len(_PORTS)]
        with suppress(OSError), socket.create_server((HOST, port)):
            return port
    raise CorpusmillError(
        f"Flink needs ports on {HOST}, and none from {_PORTS[0]} to {_PORTS[-1]} can be opened."
    )


@dataclass(frozen=True)
class Java:
    program: str
    on_loopback: Path | None = None  # the folder with OnLoopback.class, if it is to be used

    @staticmethod
    def find(name: str) -> "Java":
        home = os.environ.get("JAVA_HOME")
        found = (home and shutil.which(name, path=Path(home, "bin"))) or shutil.which(name)
        if not found:
            raise UsageError(f"Flink needs Java 11 or 17, and there is no `{name}` on the PATH.")
        return Java(found)

    def confined(self, folder: Path) -> "Java":
        """For a TaskManager, in which Beam would open its ports on all interfaces."""
        classes, source = folder / "classes", Path(__file__).with_name("OnLoopback.java")
        compiling = ["--module", "jdk.compiler/com.sun.tools.javac.Main", "-d", classes, source]
        for arguments in compiling, ["-cp", classes, source.stem]:
            command = [self.program, *JVM_FLAGS, *map(str, arguments)]
            if subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).returncode:
                raise UsageError(
                    f"{self.program} cannot compile or run the class that keeps Flink's ports on "
                    "loopback, and without it they would be open to the network. Install a JDK 11 "
                    "or 17 (a JRE has no compiler) and set JAVA_HOME to it, or name a cluster "
                    "with --flink_master."
                )
        return Java(self.program, classes)

    def command(
        self, flags: Sequence[str], classpath: Sequence[Path], main: Sequence[str]
    ) -> list[str]:
        """`main` is a class and its arguments."""
        if self.on_loopback:
            classpath, main = [*classpath, self.on_loopback], ["OnLoopback", *main]
        return [self.program, *JVM_FLAGS, *flags, "-cp", ":".join(map(str, classpath)), *main]


class JavaProcess:
    def __init__(self, name: str, command: Sequence[str], folder: Path) -> None:
        self._name, self.log = name, folder / f"{name}.log"
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                ["sh", "-c", _WATCHDOG, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=folder,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def check(self) -> None:
        if not self.is_alive():
            raise CorpusmillError(
                f"Flink's {self._name} stopped with status {self.process.returncode}. See "
                f"{self.log}. The same command goes on from the work that is finished."
            )
