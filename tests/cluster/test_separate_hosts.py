"""Flink as users deploy it: on machines that share no disk, no Python and no loopback."""

import json
import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.cluster.hosts import Network, output_of, why_not_allowed
from tests.cluster.site import BARE_POOL, NAMES, Site
from tests.corpora import SAMPLE, json_lines, made_up_articles, write
from tests.decoders import END, saved, small_bpe
from tests.outputs import digests
from tests.waiting import is_gone, wait_for

pytestmark = pytest.mark.cluster

# A --function that changes nothing. On a host that has this file, it stops in the middle of a unit.
GATE = """
import itertools, os, pathlib, threading, time
articles, state = itertools.count(), pathlib.Path("/tmp/corpusmill-test-gate")

def wait(text):
    if next(articles) == 5000 and state.exists():
        # After a minute's silence from its TaskManager, a worker would exit. This one goes on.
        os._exit = lambda status: threading.Event().wait()
        state.write_text("reached")
        while state.read_text() != "open":
            time.sleep(0.2)
        state.unlink()
    return text
"""


class Mount:
    """A shared folder, with every default. The master is reached through a forwarded port."""

    flags = ("--runner", "FlinkRunner", "--flink_master", "localhost:8081")

    def __init__(self, site):
        name = uuid.uuid4().hex
        self.site, self.root, self._folder = site, f"/mnt/{name}", site.shared / name

    def put(self, folder, name):
        shutil.copytree(folder, self._folder / name)
        return f"{self.root}/{name}"

    def digests(self, name):
        return digests(self._folder / name)


class Store:
    """Kubernetes' way: a worker pool beside each TaskManager, and all the data in S3."""

    flags = ("--runner", "FlinkRunner", "--flink_master", "jobmanager:8081")
    flags += ("--environment_type", "EXTERNAL")

    def __init__(self, site):
        self.site, self.root = site, f"s3://bucket/{uuid.uuid4().hex}"

    def put(self, folder, name):
        copy = Path(shutil.copytree(folder, self.site.launcher.tmp / uuid.uuid4().hex))
        self.site.s3(f"s3.put('/tmp/{copy.name}/', '{self.root}/{name}/', recursive=True)")
        return f"{self.root}/{name}"

    def digests(self, name):
        copy = self.site.launcher.tmp / uuid.uuid4().hex
        self.site.s3(f"s3.get('{self.root}/{name}/', '/tmp/{copy.name}/', recursive=True)")
        # This server keeps a folder after its last object has gone, which S3 itself does not.
        return {name: digest for name, digest in digests(copy).items() if _has_files(copy / name)}


def _has_files(path):
    return any(each.is_file() for each in [path, *path.rglob("*")])


@pytest.fixture(scope="module")
def started_site(tmp_path_factory):
    if reason := why_not_allowed():
        pytest.skip(reason)
    with Network(tmp_path_factory.mktemp("site"), NAMES) as network:
        yield Site(network)


@pytest.fixture
def site(started_site):
    started_site.wait_for_task_managers()
    return started_site


@pytest.fixture(params=[Store, Mount])
def deployment(request, site):
    return request.param(site)


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return write(tmp_path_factory.mktemp("code") / "gate.py", GATE)


def launch(deployment, *arguments):
    return deployment.site.launcher.start("corpusmill", *arguments, *deployment.flags)


def private(site, path):
    """A copy that only the launcher has."""
    copy = shutil.copytree if path.is_dir() else shutil.copy
    name = Path(uuid.uuid4().hex, path.name)
    (site.launcher.tmp / name.parent).mkdir()
    copy(path, site.launcher.tmp / name)
    return f"/tmp/{name}"


def wait_until_idle(process):
    with suppress(psutil.NoSuchProcess):
        before = -1
        while (now := process.cpu_times().user) > before + 0.1:
            before = now
            time.sleep(4)


def test_a_host_is_cut_off_and_comes_back_after_its_work_was_done_elsewhere(
    deployment, site, source, local_digests, gate
):
    flags, host = ["--dupe_factor", 2, "--num_shards", 4], site.task_managers[0]
    expected = local_digests("roberta", *source, *flags, "--function", f"{gate}:wait")
    flags += [
        "--function",
        f"{private(site, gate)}:wait",
        "--vocab",
        private(site, Path(source[3])),
    ]
    paths = ["--input", deployment.put(source[1], "in"), "--output", f"{deployment.root}/out"]
    state = write(host.tmp / "corpusmill-test-gate", "closed")
    launcher = launch(deployment, "build", "roberta", *paths, *flags)
    wait_for(lambda: launcher.poll() is not None or state.read_text() == "reached", pause=0.1)
    assert launcher.poll() is None, output_of(launcher)

    worker = max(
        (each for each in host.processes() if "--id=" in str(each.cmdline())),
        key=psutil.Process.create_time,
    )
    (task_manager,) = [each for each in host.processes() if each.name() == "java"]
    task_manager.suspend()  # the worst case: otherwise it would notice, and stop its worker
    host.set_link("down")
    try:
        assert "submitted again" in output_of(launcher)
        assert deployment.digests("out") == expected
        host.set_link("up")
        state.write_text("open")
        wait_for(lambda: not state.exists() or is_gone(worker), pause=0.1)
        assert not is_gone(worker)
        wait_until_idle(worker)
    finally:
        host.set_link("up")
        state.unlink(missing_ok=True)
        with suppress(psutil.NoSuchProcess):
            worker.kill()
        task_manager.resume()
    site.wait_for_task_managers()
    assert deployment.digests("out") == expected


def test_gpt_with_a_bpe_and_near_deduplication(deployment, site, local_digests, tmp_path):
    texts = made_up_articles(400)
    for number in range(4):
        write(
            tmp_path / f"in/{number}",
            json_lines([text + "。" * number for text in texts[number * 90 :][:130]]),
        )
    vocab, flags = saved(tmp_path, small_bpe(END)), ["--dedup", "near", "--num_shards", 4]
    paths = ["--input", deployment.put(tmp_path / "in", "in"), "--output", f"{deployment.root}/out"]
    said = output_of(
        launch(deployment, "build", "gpt", *paths, *flags, "--vocab", private(site, vocab))
    )
    assert "near_duplicate" in said
    assert deployment.digests("out") == local_digests(
        "gpt", "--input", tmp_path / "in", *flags, "--vocab", vocab
    )


def test_a_recipe_is_one_job(deployment, kitchen):
    del kitchen.sources["news"]
    kitchen.write(dedup="exact")
    url = deployment.put(kitchen.folder, "kitchen")
    assert kitchen.run().status == 0
    assert output_of(launch(deployment, "run", f"{url}/recipe.yaml")).count("Flink job") == 1
    for name in kitchen.sources:
        assert deployment.digests(f"kitchen/out/{name}") == digests(kitchen.output / name)
    assert (
        deployment.digests("kitchen/out")["manifest.json"]
        == digests(kitchen.output)["manifest.json"]
    )
    assert output_of(launch(deployment, "run", f"{url}/recipe.yaml")).count("up to date") == 2


def test_workers_without_corpusmill_or_a_package_index_get_it_from_the_job(
    site, local_digests, tmp_path
):
    store, source = Store(site), write(tmp_path / "in/a.jsonl", SAMPLE.read_bytes()).parent
    paths = ["--input", store.put(source, "in"), "--output", f"{store.root}/out"]
    flags = ["--environment_config", BARE_POOL, "--sdk_container_image", "ours", "--workers", 1]
    output_of(launch(store, "build", "text", *paths, *flags))
    assert store.digests("out") == local_digests("text", "--input", source)


def test_a_missing_pool_is_one_line_with_the_remedy(site, tmp_path):
    mount, source = Mount(site), write(tmp_path / "in/a", json.dumps({"text": "甲"})).parent
    paths = ["--input", mount.put(source, "in"), "--output", f"{mount.root}/out"]
    flags = ["--environment_type", "EXTERNAL", "--environment_config", "localhost:50002"]
    said = output_of(launch(mount, "build", "text", *paths, *flags), 1)
    assert "no worker pool answers at localhost:50002" in said.splitlines()[-1]
