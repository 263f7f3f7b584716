"""Stores that are slow to answer, or that fail. How fast we then are is for the benchmark."""

import itertools
import multiprocessing
import random
import threading
from collections import Counter

import pytest

import corpusmill
from benchmarks.proxy import CUT_AFTER, CUT_BEFORE, CUT_MIDWAY
from corpusmill import storage
from corpusmill.storage import location
from tests.corpora import json_lines, made_up_articles, write
from tests.loading import listed
from tests.outputs import digests
from tests.waiting import HANG_SECONDS

pytestmark = pytest.mark.cluster

FAULTS = [503, CUT_BEFORE, CUT_AFTER, CUT_MIDWAY]


@pytest.fixture
def proxy(store, proxies):
    proxy = proxies[store.scheme]
    proxy.requests.clear()
    yield proxy
    proxy.fault = lambda _: None


@pytest.fixture
def small_files(tmp_path):
    texts = made_up_articles(600)
    for number in range(60):
        write(tmp_path / f"in/{number:02}.jsonl", json_lines(texts[number % 50 :: 50]))
    return tmp_path / "in"


def bearable(request, fault):
    """fake-gcs-server appends a chunk that is sent twice. Cloud Storage goes by its range."""
    return CUT_BEFORE if "upload_id" in request and fault in (CUT_AFTER, CUT_MIDWAY) else fault


def meeting(is_awaited, count):
    """A fault that harms nothing, but holds requests back until so many are under way at once."""
    arrivals, have_met = itertools.count(1), threading.Event()
    outcome = {}

    def hold(request):
        if is_awaited(request) and not outcome:
            if next(arrivals) >= count:
                have_met.set()
            outcome.setdefault("met", have_met.wait(12))  # a client gives up at 15

    return hold, outcome


def test_one_request_in_fifty_fails_and_the_bytes_are_the_same(
    store, proxy, build, build_to, command, small_files
):
    flags = ["--dupe_factor", 3, "--dedup", "near", "--shuffle", "global", "--num_shards", 3]
    folder = build("roberta", *flags, input=small_files).dataset()
    source, numbers, faults = store.upload(small_files, "in"), itertools.count(), []

    def every_fiftieth(request):
        if next(numbers) % 50 == 7:
            faults.append(FAULTS[len(faults) % 4])
            return bearable(request, faults[-1])
        return None

    proxy.fault = every_fiftieth
    output = build_to(f"{store.url}/out", "roberta", *flags, input=source).dataset()
    assert listed(corpusmill.open(output).to_numpy()) == listed(corpusmill.open(folder).to_numpy())
    assert "all intact" in command("verify", output).stdout
    assert store.digests("out") == digests(folder)
    assert len(faults) > 8


@pytest.mark.parametrize("fault", FAULTS)
def test_a_large_object_is_written_and_read_though_each_request_fails_once(store, proxy, fault):
    data, seen = random.Random(0).randbytes(storage.BLOCK_BYTES + 99), Counter()

    def the_first_time(request):
        seen[request] += 1
        return bearable(request, fault) if seen[request] == 1 else None

    proxy.fault = the_first_time
    path = location(f"{store.url}/large")
    with storage.create_file(path) as file:
        file.write(data)
    with storage.open_file(path) as file:
        assert file.read() == data


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_a_request_may_fail_three_times_running(store, proxy):
    path, answers = location(store.write("a", "x")), iter([503, 500, 503])
    proxy.fault = lambda _: next(answers, None)
    assert storage.read_bytes(path) == b"x"


def test_any_refused_request_is_an_os_error(store, proxy):
    """Those are what every caller explains. gcsfs raises errors of its own."""
    path = location(store.write("a/b", "x" * 999))
    reading, writing = storage.open_file(path), storage.create_file(path)
    writing.write(b"y")
    proxy.fault = lambda _: 405
    for operation in [
        reading.read,
        writing.close,
        lambda: storage.move(path, path.with_name("c")),
        lambda: storage.delete(path),
        lambda: storage.delete_folder(path.parent),
        lambda: storage.read_bytes(path),
        lambda: storage.statuses(path.parent),
    ]:
        with pytest.raises(OSError):  # noqa: PT011 (each store has its own words)
            operation()


@pytest.mark.parametrize("word", ["/launch", "manifest.json", ".train.", ".receipt", "corpus-0"])
def test_a_build_that_a_store_refuses_midway_ends_in_one_line(store, proxy, build_to, word):
    def refuse(request):
        return 405 if word in request.replace("%2F", "/") else None

    proxy.fault = refuse
    outcome = build_to(f"{store.url}/out")
    (line,) = outcome.stderr.splitlines()
    assert outcome.status
    assert line.startswith(f"corpusmill: error: {store.url}/out")


def test_a_reader_fetches_its_block_and_no_more(store, proxy):
    path = location(store.write("a", bytes(5_000_000)))
    proxy.requests.clear()
    with storage.open_file(path, 1_000_000) as file:
        while file.tell() < 900_000:
            file.read(10_000)
    downloads = [
        each for each in proxy.requests if each.startswith(("GET /download", "GET /bucket/"))
    ]
    assert len(downloads) == 1


def test_a_reader_never_joins_two_versions_of_an_object(store):
    with storage.open_file(location(store.write("a", b"a" * 3_000_000)), 1_000_000) as file:
        file.read(1)
        store.write("a", b"b" * 3_000_000)
        with pytest.raises(OSError):  # noqa: PT011
            file.read()


def test_a_loader_works_in_a_forked_process(store, build_to):
    loader = corpusmill.open(build_to(f"{store.url}/out").dataset()).to_numpy(shuffle=False)
    expected, context = listed(loader), multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(listed(loader)), daemon=True)
    child.start()
    sender.close()
    assert receiver.poll(HANG_SECONDS)
    assert receiver.recv() == expected == listed(loader)


@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_a_dataloaders_workers_read_a_url(store, data):
    torch = pytest.importorskip("torch", reason="./run_framework_tests.sh runs it, with PyTorch")
    there = corpusmill.open(store.upload(data("gpt").path, "out"))
    loader = torch.utils.data.DataLoader(there.to_torch(), batch_size=None, num_workers=2)
    expected = data("gpt").to_numpy()
    assert [listed(loader), listed(loader)] == [listed(expected), listed(expected)]


def test_small_objects_are_fetched_many_at_a_time(store, proxy, build_to, small_files):
    source = store.upload(small_files, "in")
    hold, outcome = meeting(lambda request: "jsonl" in request, 20)

    def once_the_work_has_begun(request):
        if "Units.keep" in request:
            proxy.fault = hold

    proxy.fault = once_the_work_has_begun
    build_to(f"{store.url}/out", input=source).dataset()
    assert outcome == {"met": True}


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_loader_asks_for_many_shards_at_once(store, proxy, build, small_files, shuffle):
    folder = build("gpt", "--num_shards", 20, input=small_files).dataset()
    there, here = corpusmill.open(store.upload(folder, "out")), corpusmill.open(folder)
    proxy.fault, outcome = meeting(lambda request: ".tfrecord" in request, 12)
    assert listed(there.to_numpy(shuffle=shuffle)) == listed(here.to_numpy(shuffle=shuffle))
    assert outcome == {"met": True}


def test_a_mixture_asks_all_its_sources_at_once(store, proxy, build):
    folder = build().dataset()
    mixture = corpusmill.mix([store.upload(folder, str(number)) for number in range(12)])
    proxy.fault, outcome = meeting(lambda request: ".tfrecord" in request, 12)
    assert sum(len(batch["input_ids"]) for batch in mixture.to_numpy()) == mixture.num_records()
    assert outcome == {"met": True}
