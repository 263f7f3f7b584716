"""Machines that share only a network, made of Linux namespaces.

Each has its own network, mounts, processes and name. Their bridge is inside one outer namespace, so
the real machine's network is untouched, and no packet can leave. All end when the tests do.
"""

import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil

from corpusmill.user_cache import cache_folder
from tests.corpora import ROOT, write
from tests.waiting import HANG_SECONDS

_OUTER = ["unshare", "--map-root-user", "--net"]
_INNER = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc"]
_SUBNET = "192.0.2"  # set aside for examples
_SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def why_not_allowed():
    """None if this machine lets us make such hosts."""
    for program in "unshare", "nsenter", "ip":
        if not shutil.which(program, path=_SYSTEM_PATH):
            return f"there is no `{program}`"
    script = "ip link add br0 type bridge && ip link add v0 type veth peer name v1"
    command = [*_OUTER, *_INNER, "sh", "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, env={"PATH": _SYSTEM_PATH})
    return f"namespaces are not allowed: {result.stderr.strip()}" if result.returncode else None


class Network(ExitStack):
    def __init__(self, folder, names):
        super().__init__()
        self.folder = folder
        self.addresses = {name: f"{_SUBNET}.{n}" for n, name in enumerate(names, 1)}
        lines = [f"{address} {name}\n" for name, address in self.addresses.items()]
        write(folder / "hosts", "".join(["127.0.0.1 localhost\n", *lines]))
        outer = self.hold(_OUTER, "ip link add br0 up type bridge")
        self.enter = ["nsenter", f"--target={outer.pid}", "--user", "--preserve-credentials", "-n"]

    def hold(self, unshare, script):
        """Runs the script in new namespaces. Gives a process that keeps them until we hang up."""
        command = [*unshare, "sh", "-ec", f"{script}\necho ready; exec cat"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = self.enter_context(psutil.Popen(command, env={"PATH": _SYSTEM_PATH}, **pipes))
        assert holder.stdout.readline() == b"ready\n"
        return [holder, *holder.children()][-1]

    def ip(self, arguments):
        subprocess.run(
            [*self.enter, "ip", *arguments.split()], env={"PATH": _SYSTEM_PATH}, check=True
        )


class Host:
    """`mounts` has a real folder for each place. `tmp` is the host's /tmp, which has its home."""

    def __init__(self, network, name, mounts=None):
        self.name, self.address, self._network = name, network.addresses[name], network
        self.tmp = network.folder / name
        (self.tmp / "home").mkdir(parents=True)
        self.environment = {"HOME": "/tmp/home", "PATH": _SYSTEM_PATH, "LANG": "C.UTF-8"}
        installed = ROOT, Path(sys.prefix), Path(sys.base_prefix), cache_folder()
        binds = {"/etc/hosts": network.folder / "hosts"}
        for path in (path for path in installed if path.is_relative_to("/tmp")):
            binds[self.tmp / path.relative_to("/tmp")] = path  # or our own /tmp would hide it
        binds |= {**(mounts or {}), "/tmp": self.tmp}
        script = [["hostname", name], ["ip", "link", "set", "lo", "up"]]
        for place, source in binds.items():
            script += [["mkdir", "-p", place]] * source.is_dir() + [
                ["mount", "--rbind", source, place]
            ]
        lines = "\n".join(shlex.join(map(str, line)) for line in script)
        self._first = network.hold([*network.enter, *_INNER], lines)
        network.ip(f"link add {name} up master br0 type veth peer eth0 netns {self._first.pid}")
        self.run("sh", "-ec", f"ip address add {self.address}/24 dev eth0; ip link set eth0 up")

    def start(self, *command, log=None, **variables):
        """With no `log` to write to, its output is a pipe."""
        enter = ["nsenter", f"--target={self._first.pid}", "--preserve-credentials", "-U", "-n"]
        settings = [f"{name}={value}" for name, value in (self.environment | variables).items()]
        process = psutil.Popen(
            [*enter, "-m", "-u", "-p", "env", "-C", "/tmp", "-i", *settings, *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=self._network.enter_context((self.tmp / log).open("w")) if log else -1,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._network.callback(lambda: process.poll() is None and process.kill())
        return process

    def run(self, *command, **variables):
        return output_of(self.start(*command, **variables))

    def processes(self):
        own = Path(f"/proc/{self._first.pid}/ns/pid").readlink()
        return [each for each in psutil.Process().children(True) if _namespace(each) == own]

    def set_link(self, state):
        self._network.ip(f"link set {self.name} {state}")


def output_of(process, status=0):
    output, _ = process.communicate(timeout=HANG_SECONDS)
    assert process.returncode == status, output
    return output


def _namespace(process):
    try:
        return Path(f"/proc/{process.pid}/ns/pid").readlink()
    except OSError:  # it has ended
        return None
