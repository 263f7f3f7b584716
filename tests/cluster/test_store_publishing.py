"""In a store, a move is a copy and a deletion, and the workers share the moves out."""

import itertools

import pytest

from corpusmill import object_store, storage
from corpusmill.building.publishing import SharedMoves, publish
from corpusmill.storage import delete, location, write_atomically
from tests.cluster.stores import Prefix
from tests.corpora import SAMPLE_TEXTS, json_lines, write
from tests.outputs import digests

pytestmark = pytest.mark.cluster


@pytest.fixture
def unpublished(s3, build, build_to, tmp_path, monkeypatch):
    """A new dataset that is staged over an old one. Gives the store, and what is to be there."""
    for number, text in enumerate(SAMPLE_TEXTS[:2]):
        source = write(tmp_path / f"in/{number}", json_lines([text])).parent
    store, calls = Prefix(s3, "s3"), []
    store.upload(build("roberta", "--dupe_factor", 1, output="older").dataset(), "out")
    with monkeypatch.context() as patch:
        patch.setattr("corpusmill.building.publishing._get_ready", lambda *each: calls.append(each))
        build_to(f"{store.url}/out", "gpt", "--num_shards", 2, "--overwrite", input=source)
    return (
        store,
        SharedMoves(*calls[0][:2]),
        digests(build("gpt", "--num_shards", 2, input=source).dataset()),
    )


def whole(moves):
    for task in moves.plan(None):
        moves.move(task)
    publish(moves.staging, moves.options)


def before_each_change(store, monkeypatch, interrupt):
    """Yields once for each write or deletion, with the store as it was, and `interrupt` set."""
    filesystem = store.filesystem
    saved = {key: filesystem.cat_file(key) for key in filesystem.find(store.url)}
    with object_store.client("s3") as client:
        for allowed in itertools.count():
            object_store.delete("s3", filesystem.find(store.url))
            filesystem.pipe(saved)
            steps = itertools.count()

            def interrupted(original, steps=steps, allowed=allowed):
                def call(*arguments, **options):
                    if next(steps) == allowed:
                        interrupt()
                    return original(*arguments, **options)

                return call

            with monkeypatch.context() as patch:
                for name in "call_s3", "rm_file", "pipe_file":
                    patch.setattr(client, name, interrupted(getattr(client, name)))
                yield
            if next(steps) <= allowed:
                return


def test_publishing_can_be_retried_after_any_request(unpublished, monkeypatch):
    store, moves, expected = unpublished
    crashes = []

    def crash():
        crashes.append(True)
        raise KeyboardInterrupt

    for _ in before_each_change(store, monkeypatch, crash):
        try:
            whole(moves)
        except KeyboardInterrupt:
            whole(moves)
        assert store.digests("out") == expected
    assert len(crashes) > 10


def test_a_worker_that_stalls_before_any_request_leaves_the_others_dataset_whole(
    unpublished, monkeypatch
):
    """The runner has given up on it, so it only gets to finish the step that it is in."""
    store, moves, expected = unpublished
    stalls = []

    def stall():
        stalls.append(True)
        whole(moves)

    for _ in before_each_change(store, monkeypatch, stall):
        stalls_before = len(stalls)
        for task in moves.plan(None):
            if len(stalls) == stalls_before:
                moves.move(task)
        if len(stalls) == stalls_before:
            publish(moves.staging, moves.options)
        assert store.digests("out") == expected
    assert len(stalls) > 10


def test_the_moves_are_made_by_the_tasks_with_one_copy_each(unpublished, proxies):
    store, moves, expected = unpublished
    tasks, requests = moves.plan(None), proxies["s3"].requests
    assert len(tasks) == len(expected) - 1  # all but the manifest, since they are so few
    requests.clear()
    moves.move([each for task in tasks for each in task])
    assert sorted(each.split()[0] for each in requests) == ["POST", *["PUT"] * len(tasks)]
    assert store.digests("out").keys() >= expected.keys() - {"manifest.json"}


def test_a_late_worker_clears_its_files_but_never_a_later_builds(unpublished):
    store, moves, expected = unpublished
    staging = moves.staging
    whole(moves)
    for has_later_build in True, False:
        write_atomically(staging.folder / "late", "x")
        if has_later_build:
            write_atomically(staging.launch_path, "another")
        else:
            delete(staging.launch_path)
        staging.clear_late_files()
        assert (store.digests("out") == expected) != has_later_build


def test_a_server_that_deletes_only_one_object_at_a_time_will_do(s3, proxies, monkeypatch):
    store = Prefix(s3, "s3")
    for name in "abc":
        store.write(f"out/{name}", "x")
    monkeypatch.setattr(
        proxies["s3"], "fault", lambda request: 501 if "?delete" in request else None
    )
    storage.delete_folder(location(f"{store.url}/out"))
    assert store.digests("out") == {}
