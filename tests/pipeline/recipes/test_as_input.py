"""The folder of a text recipe, or of one of its sources, as a later build's input."""

import json
import shutil

import pytest

from corpusmill.errors import DatasetError, InputError
from corpusmill.listing import list_input
from corpusmill.reading.options import InputOptions
from tests.corpora import json_lines, write

pytestmark = pytest.mark.filterwarnings("ignore:.*validation split is left out")
WHOLES = "out", "out/", "out/*", "out/*/*.jsonl", "out/**/corpus*", "."


@pytest.fixture
def read(kitchen, monkeypatch):
    """Gives the source and the kind of each file that these names lead to."""
    kitchen.keys = {"task": "text", "output": "out", "dedup": "exact", "save_dropped": True}
    kitchen.sources["wiki"]["validation_fraction"] = 0.3
    kitchen.rebuilt()
    monkeypatch.chdir(kitchen.folder)

    def run(*names):
        files = list_input([*map(str, names)], InputOptions()).files
        return ["/".join(file.path.split("/")[-2:]).partition("-")[0] for file in files]

    return run


def assert_refused(read, message, names=WHOLES):
    for name in names:
        with pytest.raises(InputError, match=message):
            read(name)


def test_a_missing_or_replaced_source_is_refused(kitchen, read):
    for name in WHOLES[:-1]:
        assert read(name) == ["news/corpus", "novel/corpus", "wiki/corpus"]
    shard = next(kitchen.output.glob("novel/corpus*"))
    shard.rename(stray := shard.with_name("corpus-00001-of-00002.jsonl"))
    assert_refused(read, "novel/corpus-00000-of-00001.jsonl is missing")
    shutil.copy(stray, shard)
    assert_refused(read, "a shard of another build")
    shutil.rmtree(kitchen.output / "novel")
    assert_refused(read, "novel: this source is missing")
    shutil.copytree(kitchen.output / "news", kitchen.output / "novel")
    assert_refused(read, "novel is not the dataset .* name their folders")
    assert read("out/wiki", "out/news") == ["news/corpus", "wiki/corpus"]


def test_an_unfinished_run_is_refused(kitchen, read):
    kitchen.sources["more"] = {"input": "wiki", "min_chars": 10**6}
    kitchen.run().refusal()
    assert_refused(read, "has not finished")
    shutil.rmtree(kitchen.output)
    kitchen.run().refusal()
    assert_refused(read, "has not finished")
    del kitchen.sources["more"]
    assert (kitchen.rebuilt(), len(read("out"))) == ({}, 3)


def test_a_source_that_became_all_copies_or_left_gives_nothing(kitchen, read):
    write(kitchen.folder / "novel/a.jsonl", json_lines(kitchen.texts["wiki"][:20]))
    del kitchen.sources["news"]
    kitchen.rebuilt()
    for name in WHOLES[:-1]:
        assert read(name) == ["wiki/corpus"]
    assert_refused(read, "novel has no text", ["out/novel", "out/novel/*.jsonl"])


def test_a_pattern_reads_no_log_and_no_held_out_text_unless_it_asks(kitchen, read):
    for name in "wiki", "novel":
        expanded = kitchen.output.glob(f"{name}/*.jsonl")
        assert read(f"out/{name}/*.jsonl") == read(*expanded) == [f"{name}/corpus"]
    (held_out,) = kitchen.output.glob("wiki/validation*")
    assert read(held_out) == ["wiki/validation"]
    for names in ("out/wiki", held_out), ("out/wiki/*.jsonl", "out/wiki/validation-*"):
        assert read(*names) == ["wiki/corpus", "wiki/validation"]
    assert_refused(read, "copy it out of that folder", ["out/novel/dropped.jsonl"])
    assert read(shutil.copy("out/novel/dropped.jsonl", "news")) == ["news/dropped.jsonl"]
    (kitchen.output / "novel/manifest.json").unlink()
    assert read("out/novel/*.jsonl") == ["novel/corpus"]


def test_a_manifest_that_cannot_be_understood_is_refused_and_a_strangers_is_not(kitchen, read):
    manifest = kitchen.output / "wiki/manifest.json"
    write(manifest, json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(DatasetError, match="Upgrade corpusmill"):
        read("out/wiki")
    write(kitchen.folder / "news/manifest.json", '{"format_version": 99, "shards": 2}')
    assert read("news") == ["news/a.jsonl"]
