import numpy as np
import pytest

from corpusmill.user_cache import cached_arrays
from tests.corpora import write


@pytest.fixture
def times_made(tmp_path, monkeypatch):
    """Asks for the arrays, checks them, and says how often they have had to be made."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    source, calls = write(tmp_path / "source", "1"), []

    def make():
        calls.append(None)
        return [np.full(1000, int(source.read_text())), np.array([0.5])]

    def ask():
        numbers, half = cached_arrays("test", [source], make)
        assert (set(numbers), half.tolist()) == ({int(source.read_text())}, [0.5])
        return len(calls)

    return ask


def test_arrays_are_made_once_for_each_content(times_made, tmp_path):
    assert (times_made(), times_made()) == (1, 1)
    write(tmp_path / "source", "2")
    assert (times_made(), times_made()) == (2, 2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-9],
        lambda data: data.replace(b"\1" + bytes(7), bytes(8), 500),
        lambda _: b"",
    ],
)
def test_a_damaged_file_is_made_again(times_made, tmp_path, damage):
    times_made()
    (path,) = (tmp_path / "cache/corpusmill").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert (times_made(), times_made()) == (2, 2)


def test_a_folder_that_cannot_be_written_only_costs_time(times_made, tmp_path):
    write(tmp_path / "cache", "a file")
    assert (times_made(), times_made()) == (1, 2)
