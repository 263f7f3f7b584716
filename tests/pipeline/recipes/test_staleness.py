"""What a recipe takes for up to date, and what a failed run leaves."""

import gzip
import os
import shutil

import pytest

from corpusmill.building import publishing
from corpusmill.errors import UnreadableError
from corpusmill.reading import units
from pipeline.recipes import contents
from pipeline.recipes.history import History
from tests.corpora import json_lines, made_up_articles, write
from tests.outputs import digests, manifest_of


@pytest.fixture
def wiki(kitchen):
    kitchen.sources = {"wiki": kitchen.sources["wiki"]}
    return kitchen.folder / "wiki/a.jsonl"


def failing(error):
    def fail(*_):
        raise error

    return fail


def copy_in_place(folder):
    shutil.copytree(old := folder.rename(folder.with_name("old")), folder)
    shutil.rmtree(old)


def chmod_all(folder):
    for path in folder.rglob("*"):
        path.chmod(path.stat().st_mode | 0o020)


def touch_all(folder):
    for path in folder.rglob("*"):
        os.utime(path)


@pytest.mark.parametrize("disturb", [chmod_all, touch_all, copy_in_place])
def test_file_times_neither_hide_a_failed_rebuild_nor_cause_one(
    kitchen, wiki, monkeypatch, disturb
):
    kitchen.run()
    disturb(kitchen.folder)
    assert kitchen.rebuilt() == {}
    write(wiki, json_lines(made_up_articles(7)))
    with monkeypatch.context() as patch:
        patch.setattr(publishing, "_clear_the_way", failing(OSError(28, "No space left")))
        assert kitchen.run().status == 1
    disturb(kitchen.folder)
    assert kitchen.rebuilt().keys() == {"wiki"}
    assert manifest_of(kitchen.output / "wiki")["counts"]["articles_read"] == 7


@pytest.mark.parametrize("launcher_dies", [False, True])
def test_a_restored_dataset_is_not_taken_for_the_newer_one(
    kitchen, wiki, monkeypatch, launcher_dies
):
    """These two differ in their manifests alone."""
    kitchen.run(task="roberta", masking="dynamic")
    backup = shutil.copytree(kitchen.output / "wiki", kitchen.folder / "backup")
    with monkeypatch.context() as patch:
        if launcher_dies:
            patch.setattr(History, "note_built", failing(KeyboardInterrupt))
        kitchen.run(mask_rate=0.3)
    shutil.copytree(backup, kitchen.output / "wiki", dirs_exist_ok=True)
    assert kitchen.rebuilt().keys() == {"wiki"}
    assert manifest_of(kitchen.output / "wiki")["options"]["mask_rate"] == 0.3


def edit_keeping_size_and_time(path, old, new):
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_file_is_read_once_until_it_is_written(kitchen, wiki, monkeypatch):
    read, digest = [], contents.hashlib.file_digest
    monkeypatch.setattr(contents, "_TICK_NS", 0)
    monkeypatch.setattr(
        contents.hashlib, "file_digest", lambda f, name: read.append(f.name) or digest(f, name)
    )
    kitchen.run("--dry_run")
    assert str(wiki) not in read
    kitchen.run()
    assert read.count(str(wiki)) == 1
    read.clear()
    assert (kitchen.rebuilt(), read) == ({}, [])
    edit_keeping_size_and_time(wiki, "。".encode(), "！".encode())
    changed = {"wiki": "its input changed (wiki/a.jsonl, which changed)"}
    assert kitchen.rebuilt("--dry_run") == kitchen.rebuilt() == changed
    edit_keeping_size_and_time(next(kitchen.output.glob("wiki/corpus*")), b"\0", b"\1")
    assert "is not the file that was built" in kitchen.rebuilt()["wiki"]


@pytest.mark.parametrize(
    "inputs", [["."], [".", "out/raw"], ["out"], ["out/**/*.jsonl"], ["out/*"]]
)
def test_a_recipe_never_reads_its_own_output(kitchen, inputs):
    kitchen.folder = kitchen.folder.with_name("bare")
    kitchen.output = kitchen.folder / "out"
    write(kitchen.output / "raw/a.jsonl", json_lines(kitchen.texts["wiki"]))
    write(kitchen.folder / "b.jsonl", json_lines(kitchen.texts["news"]))
    kitchen.keys = {"task": "text", "output": "out", "input": inputs}
    kitchen.sources = {"first": {}, "second": {}}
    assert kitchen.rebuilt().keys() == {"first", "second"}
    del kitchen.sources["first"]
    assert kitchen.rebuilt() == {}
    assert "is where first is built" in kitchen.run(input="out/first").refusal()


def with_second_file(kitchen, content):
    write(kitchen.folder / "wiki/b.jsonl.gz", content)
    kitchen.sources["wiki"]["num_shards"] = 2


@pytest.mark.parametrize("keys", [{"min_chars": 10**6}, {"validation_fraction": 0.999999}, {}])
def test_a_failure_that_no_run_could_go_on_from_leaves_nothing(kitchen, wiki, keys):
    if not keys:
        with_second_file(kitchen, gzip.compress(json_lines(made_up_articles(3000)).encode())[:-9])
    assert kitchen.run(**keys).status == 2
    assert not kitchen.output.exists()


def test_only_finished_units_outlive_a_failure_and_only_while_wanted(kitchen, wiki, monkeypatch):
    with_second_file(kitchen, gzip.compress(json_lines(made_up_articles(60)).encode()))
    kitchen.run()
    before, batches = digests(kitchen.output, "wiki/**/*"), units._batches

    def breaking_off(unit, *more):
        for batch in batches(unit, *more):
            yield batch.child(0, last=False).holding(batch.data) if unit.index else batch
        if unit.index:
            raise UnreadableError(f"{unit.slices[0].file.path}: Stale file handle.")

    for seed, resumes in (1, False), (2, True):
        with monkeypatch.context() as patch:
            patch.setattr(units, "_batches", breaking_off)
            assert kitchen.run(seed=seed).status == 2
        staged = kitchen.output.glob("wiki/.corpusmill-staging/*/0*")
        assert {path.name[:5] for path in staged} == {"00000"}
        if resumes:
            assert "Resuming: 1 of 2" in kitchen.run().stderr
        else:
            assert kitchen.rebuilt(seed=0) == {}
            assert digests(kitchen.output, "wiki/**/*") == before
