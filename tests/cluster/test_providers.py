"""R2, OSS and COS, given only an endpoint and keys. The limits on size are scaled down."""

import gc
import random
import re
from contextlib import ExitStack
from dataclasses import replace
from urllib.parse import unquote

import fsspec
import pytest

import corpusmill
from benchmarks.proxy import CUT_AFTER
from corpusmill import s3 as limits
from corpusmill import storage
from corpusmill.storage import Move, location
from tests.cluster import providers
from tests.cluster.providers import COS, OSS, R2
from tests.cluster.stores import Prefix
from tests.corpora import SAMPLE, write
from tests.loading import listed
from tests.outputs import digests

pytestmark = pytest.mark.cluster

MIB = 1 << 20
DATA = random.Random(0).randbytes(27 * MIB + 99)


@pytest.fixture(scope="module", autouse=True)
def _only_loopback():
    with pytest.MonkeyPatch.context() as patch:
        providers.only_loopback(patch)
        yield


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    return providers.certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def store(s3):
    """Its own client goes around the mock."""
    return Prefix(s3, "s3")


@pytest.fixture
def use(s3, proxies, pem, monkeypatch, tmp_path):
    """Starts a mock, and makes it the endpoint."""
    s3.connect()  # or the tests' own client would take the mock for its endpoint
    monkeypatch.setenv("AWS_CA_BUNDLE", str(pem))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws"))

    def start(rules):
        provider = stack.enter_context(providers.serving(rules, proxies["s3"].url, pem))
        provider.size_of = lambda source: s3.size(unquote(source))
        monkeypatch.setenv("AWS_ENDPOINT_URL", provider.url)
        return provider

    monkeypatch.setattr(type(s3), "_cache", {})  # a client keeps the endpoint that it began with
    with ExitStack() as stack:
        yield start


@pytest.fixture
def small_uploads(monkeypatch):
    """An upload is full at 20 MiB in place of 84 GB. Gives R2's rules at that scale."""
    monkeypatch.setattr(limits, "PART_BYTES", 5 * MIB)
    monkeypatch.setattr(limits, "MOST_PARTS", 4)
    monkeypatch.setattr(limits, "LARGEST_COPY_BYTES", 10 * MIB)
    return replace(R2, most_parts=4, largest_copy=10 * MIB)


def write_unevenly(file, data, most=7 * MIB):
    """As batches of records come."""
    sizes, start = random.Random(1), 0
    with file:
        while start < len(data):
            start += file.write(data[start : start + sizes.randrange(1, most)])


@pytest.mark.parametrize("rules", [R2, OSS, COS], ids=["R2", "OSS", "COS"])
def test_a_dataset_is_built_verified_and_loaded(use, rules, store, build, build_to, command):
    provider, source = use(rules), store.write(SAMPLE.name, SAMPLE.read_bytes())
    flags = ["gpt", "--workers", 1]
    folder = build(*flags).dataset()
    output = build_to(f"{store.url}/out", *flags, input=source).dataset()
    assert store.digests("out") == digests(folder)
    assert "all intact" in command("verify", output).stdout
    assert listed(corpusmill.open(output).to_numpy()) == listed(corpusmill.open(folder).to_numpy())
    assert set(provider.refusals) <= {"MissingArgument"}  # then objects are deleted one by one


@pytest.mark.parametrize("rules", [R2, OSS, COS], ids=["R2", "OSS", "COS"])
def test_a_file_of_several_parts_is_taken_with_a_signed_digest_for_each(use, rules, store):
    provider = use(rules)
    write_unevenly(storage.create_file(location(f"{store.url}/a")), DATA)
    assert store.filesystem.cat_file(f"{store.url}/a") == DATA
    assert [*provider.uploads.values()] == [{1: 8 * MIB, 2: 8 * MIB, 3: 8 * MIB, 4: 3 * MIB + 99}]
    assert len(provider.digests) > 4
    assert all(re.fullmatch("[0-9a-f]{64}", each) for each in provider.digests)


@pytest.mark.parametrize(
    ("rules", "options", "code"),
    [
        (R2, {}, "InvalidPart"),
        (OSS, {}, "PathStyleForbidden"),
        (OSS, {"config_kwargs": {"s3": {"addressing_style": "virtual"}}}, "InvalidArgument"),
        (COS, {}, "PathStyleForbidden"),
        (replace(R2, most_parts=2), {"fixed_upload_size": True}, "TooManyParts"),
    ],
)
def test_the_mocks_refuse_a_client_that_is_left_to_itself(use, store, rules, options, code):
    provider, client = use(rules), fsspec.filesystem("s3", **options)
    with pytest.raises(OSError):  # noqa: PT011 (the code is checked below)
        write_unevenly(client.open(f"{store.url}/a", "wb", block_size=8 * MIB), DATA)
    assert set(provider.refusals) == {code}


@pytest.mark.parametrize("size", [20 * MIB, 20 * MIB + 1, 54 * MIB])
def test_a_file_too_large_for_one_upload_is_written_and_published(use, store, small_uploads, size):
    provider, folder, data = use(small_uploads), location(store.url), (DATA * 2)[:size]
    write_unevenly(storage.create_file(folder / "staged"), data)
    assert storage.entries(folder) == {"staged": size}
    storage.move_files(folder, folder, [Move("staged", "分片 [1]", size)])
    assert storage.entries(folder) == {"分片 [1]": size}
    assert store.filesystem.cat_file(f"{store.url}/分片 [1]") == data
    assert provider.refusals == []


def test_segments_are_joined_though_each_answer_that_completes_an_upload_is_lost(
    store, proxies, small_uploads, monkeypatch
):
    lost = set()

    def lose_once(request):
        if request.startswith("POST") and "uploadId" in request and request not in lost:
            lost.add(request)
            return CUT_AFTER
        return None

    monkeypatch.setattr(proxies["s3"], "fault", lose_once)
    write_unevenly(storage.create_file(location(f"{store.url}/a")), DATA)
    assert len(lost) == 3
    assert store.filesystem.cat(f"{store.url}/*") == {location(f"{store.url}/a").path: DATA}


def test_a_writer_that_is_given_up_stores_none_of_its_segments(store, small_uploads):
    storage.create_file(location(f"{store.url}/a")).write(DATA)
    gc.collect()
    assert storage.entries(location(store.url)) == {}


def test_a_shard_past_the_largest_object_ends_the_build_in_one_line(store, build_to, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_OBJECT_BYTES", 100)
    outcome = build_to(f"{store.url}/out", "gpt", "--workers", 1, "--num_shards", 1)
    (line,) = outcome.stderr.splitlines()
    assert outcome.status
    assert f"{store.url}/out: cannot write (a file on S3 can have at most" in line
    assert "raise --num_shards" in line


@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ("s3 =\n  addressing_style = path", "PathStyleForbidden"),
        ("request_checksum_calculation = when_supported", "InvalidArgument"),
    ],
)
def test_the_users_own_setting_is_what_the_service_gets(use, store, tmp_path, setting, code):
    write(tmp_path / "aws", f"[default]\n{setting}\n")
    provider = use(OSS)
    with pytest.raises(OSError):  # noqa: PT011 (the code is checked below)
        storage.write_atomically(location(f"{store.url}/a"), "x")
    assert provider.refusals == [code]
