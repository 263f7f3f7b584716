import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from corpusmill.building.publishing import publish
from tests.corpora import SAMPLE_TEXTS, json_lines, write
from tests.outputs import digests


class CrashError(Exception):
    pass


@pytest.fixture
def unpublished(build, tmp_path, monkeypatch):
    """An old dataset, with a new one staged over it. Also how the folder is before and after."""
    for number, text in enumerate(SAMPLE_TEXTS[:3]):
        write(tmp_path / f"in/{number}", json_lines([text]))
    source = tmp_path / "in"
    after = digests(build("gpt", "--num_shards", 2, input=source, output="clean").dataset())
    before = digests(build("roberta", "--dupe_factor", 2, input=source).dataset())
    calls = []
    with monkeypatch.context() as patch:
        patch.setattr("corpusmill.building.publishing._get_ready", lambda *each: calls.append(each))
        build("gpt", "--num_shards", 2, "--overwrite", input=source)
    return calls[0], before, after


def crashes(unpublished, tmp_path, monkeypatch):
    """Yields once for each rename or deletion in publishing, having stopped just before it."""
    arguments, before, after = unpublished
    output = tmp_path / "out"
    shutil.copytree(output, tmp_path / "saved")
    for allowed in itertools.count():
        shutil.rmtree(output)
        shutil.copytree(tmp_path / "saved", output)
        steps = itertools.count()

        def failing(original, steps=steps, allowed=allowed):
            def call(*args, **kwargs):
                if next(steps) == allowed:
                    raise CrashError
                return original(*args, **kwargs)

            return call

        with monkeypatch.context() as patch:
            for owner, name in (Path, "replace"), (Path, "unlink"), (shutil, "rmtree"):
                patch.setattr(owner, name, failing(getattr(owner, name)))
            try:
                publish(*arguments)
            except CrashError:
                pass
            else:
                assert allowed > 10
                return
        visible = digests(output, "[!.]*")
        assert "manifest.json" not in visible or visible in (before, after)
        yield output


def test_publishing_can_be_retried_from_any_point(unpublished, tmp_path, monkeypatch):
    arguments, _, after = unpublished
    for output in crashes(unpublished, tmp_path, monkeypatch):
        for _ in range(2):
            publish(*arguments)
            assert digests(output) == after


@pytest.mark.slow
def test_a_new_run_after_a_crash_at_any_point_leaves_no_stale_file(
    unpublished, build, tmp_path, monkeypatch
):
    expected = digests(build("unilm", output="other").dataset())
    for output in crashes(unpublished, tmp_path, monkeypatch):
        assert digests(build("unilm", "--overwrite").dataset()) == expected == digests(output)


@pytest.mark.slow
def test_the_same_run_after_a_crash_at_any_point_gives_the_same_dataset(
    unpublished, build, tmp_path, monkeypatch
):
    for output in crashes(unpublished, tmp_path, monkeypatch):
        published = digests(output, "[!.]*") == unpublished[2]
        overwrite = [] if published else ["--overwrite"]
        again = build("gpt", "--num_shards", 2, *overwrite, input=tmp_path / "in")
        assert ("already holds" if published else "Resuming: 2 of 2") in again.stderr
        assert digests(output) == unpublished[2]


def test_a_second_attempt_may_overtake_the_first_at_any_point(unpublished, tmp_path, monkeypatch):
    arguments, _, after = unpublished
    output = tmp_path / "out"
    shutil.copytree(output, tmp_path / "saved")
    for delay in itertools.count():
        shutil.rmtree(output)
        shutil.copytree(tmp_path / "saved", output)
        steps = itertools.count()

        def overtaken(original, steps=steps, delay=delay):
            def call(*args, **kwargs):
                if next(steps) == delay:
                    patch.undo()
                    publish(*arguments)
                return original(*args, **kwargs)

            return call

        with monkeypatch.context() as patch:
            for name in "replace", "unlink", "open", "exists":
                patch.setattr(Path, name, overtaken(getattr(Path, name)))
            publish(*arguments)
        assert digests(output) == after, delay
        if next(steps) <= delay:
            break
    assert delay > 30


def test_attempts_that_run_at_once_publish_the_dataset(unpublished, tmp_path):
    arguments, _, after = unpublished
    output = tmp_path / "out"
    shutil.copytree(output, tmp_path / "saved")
    for _ in range(40):
        shutil.rmtree(output)
        shutil.copytree(tmp_path / "saved", output)
        with ThreadPoolExecutor() as pool:
            assert [*pool.map(lambda _: publish(*arguments), range(2))] == [
                str(tmp_path / "out")
            ] * 2
        assert digests(output) == after
