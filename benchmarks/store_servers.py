"""Starting an object store of our own, for the benchmark and the tests."""

import json
import shutil
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import fsspec

from pipeline.runners.flink.java import free_port

BUCKET = "bucket"

_START_SECONDS = 600


def seaweedfs(
    folder: Path, host: str, port: int, domains: Sequence[str] = ()
) -> tuple[list[str], dict[str, str]]:
    """The command of an S3 server, to be run in `folder`, and the variables for its clients.

    The same secret goes with the key `reader`, which may not write. Under `domains`, the server
    also finds a bucket's name in the host's.
    """
    keys = {"accessKey": "corpusmill", "secretKey": uuid.uuid4().hex}
    owner = {"name": "owner", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
    reader_keys = keys | {"accessKey": "reader"}
    reader = {"name": "reader", "credentials": [reader_keys], "actions": ["Read", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [owner, reader]}))
    # It shares the cores with what is tested, and would spend much of its time collecting garbage.
    command = ["env", "GOGC=off", "GOMEMLIMIT=1500MiB", shutil.which("weed") or "weed", "server"]
    command += [f"-ip={host}", "-dir=.", "-master.telemetry=false"]
    command += ["-s3", "-s3.config=s3.json", f"-s3.port={port}", f"-s3.port.grpc={free_port()}"]
    command += ["-s3.port.iceberg=0", "-volume.max=40", f"-s3.domainName={','.join(domains)}"]
    for service in "master", "volume", "filer":
        command += [f"-{service}.{name}={free_port()}" for name in ("port", "port.grpc")]
    return command, {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://{host}:{port}",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
    }


@contextmanager
def serving(command: Sequence[str], folder: Path, scheme: str) -> Iterator[Any]:
    """Runs a server, and yields a client once it has a bucket."""
    probe = fsspec.filesystem(scheme, skip_instance_cache=True)  # waiting uses up its retries
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not has_bucket(probe):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError((folder / "log").read_text())
            time.sleep(0.1)
        yield fsspec.filesystem(scheme, use_listings_cache=False)
    finally:
        server.kill()
        server.wait()


def has_bucket(client: Any) -> bool:
    """Tries to make one that takes an object."""
    with suppress(Exception):
        if not client.exists(BUCKET):
            client.mkdir(BUCKET)
        client.pipe_file(f"{BUCKET}/ready", b"x" * 100_000)
        return True
    return False
