"""Real servers on loopback. ./run_cluster_tests.sh installs them."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import fsspec
import pytest

from benchmarks.proxy import Proxy
from benchmarks.store_servers import seaweedfs, serving
from corpusmill.storage import location
from pipeline.runners.flink.java import HOST, free_port
from tests.cluster.providers import COS, OSS
from tests.cluster.stores import Prefix
from tests.corpora import SAMPLE, SHARED, json_lines, made_up_articles, write
from tests.outputs import digests


@pytest.fixture(scope="session")
def source(tmp_path_factory, vocab):
    """Flags for about 30 MB of input: Wikipedia where it is at hand."""
    if (SHARED / "data").exists():
        return ["--input", str(SHARED / "data/corpus"), "--vocab", str(SHARED / "data/vocab.txt")]
    folder = tmp_path_factory.mktemp("corpus")
    for number in range(32):
        write(folder / f"{number:02}", json_lines(made_up_articles(1400, seed=number)))
    return ["--input", str(folder), "--vocab", str(vocab)]


@pytest.fixture(scope="session")
def local_digests(tmp_path_factory):
    """What the local runner writes for these arguments."""

    @cache
    def run(*arguments):
        output = tmp_path_factory.mktemp("local")
        program = Path(sys.executable).with_name("corpusmill")
        subprocess.run([program, "build", *map(str, arguments), "--output", output], check=True)
        return digests(output)

    return run


@pytest.fixture(scope="session")
def proxies():
    """By scheme: the one through which all requests go to that store."""
    return {}


@pytest.fixture(scope="session")
def s3(tmp_path_factory, proxies):
    """SeaweedFS. This process and its children get its address and keys."""
    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    command, variables = seaweedfs(folder, HOST, port, [OSS.host, COS.host])
    with pytest.MonkeyPatch.context() as patch, Proxy(f"{HOST}:{port}") as proxies["s3"]:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in (variables | {"AWS_ENDPOINT_URL": proxies["s3"].url}).items():
            patch.setenv(name, value)
        with serving(command, folder, "s3") as client:
            yield client


@pytest.fixture(scope="session")
def gs(tmp_path_factory, proxies):
    """fake-gcs-server, for this process only. Looking for credentials fails the tests."""
    import google.auth

    port, lookups = free_port(), []

    def refuse(*arguments, **_):
        lookups.append(arguments)
        raise RuntimeError("nothing may look for Google credentials")

    with pytest.MonkeyPatch.context() as patch, Proxy(f"{HOST}:{port}") as proxies["gs"]:
        command = ["fake-gcs-server", "-scheme=http", "-backend=memory", "-log-level=error"]
        command += [f"-host={HOST}", f"-port={port}", f"-external-url={proxies['gs'].url}"]
        patch.setattr(google.auth, "default", refuse)
        patch.setenv("STORAGE_EMULATOR_HOST", proxies["gs"].url)
        patch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")  # it would ask Google's servers
        patch.setitem(fsspec.config.conf, "gs", {"token": "anon", "project": "tests"})
        with serving(command, tmp_path_factory.mktemp("gs"), "gs") as client:
            yield client
    assert not lookups


@pytest.fixture(params=["s3", "gs"])
def store(request):
    return Prefix(request.getfixturevalue(request.param), request.param)


@pytest.fixture
def build_to(command, vocab):
    def run(output, task="gpt", *flags, input=SAMPLE, vocab=vocab):
        paths = ["--input", input, "--vocab", vocab, "--output", output]
        return replace(command("build", task, *paths, *flags), output=location(output))

    return run
