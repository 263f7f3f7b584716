import json
import random
import shutil

import apache_beam as beam
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to

import transforms as t
from corpusmill.curating import copies
from corpusmill.dataset import stored_signatures
from corpusmill.errors import UsageError
from corpusmill.reading import units
from tests.corpora import SAMPLE, SAMPLE_TEXTS, json_lines, write
from tests.outputs import digests, dropped_of, manifest_of
from tests.similarity import edited, random_text


@pytest.fixture
def weeks(tmp_path, monkeypatch):
    """Three files. Each has new texts, and copies and edits of any that came before."""
    monkeypatch.setattr(units, "_BATCH_ARTICLES", 7)
    for module in copies, stored_signatures:
        monkeypatch.setattr(module, "BLOCK_ARTICLES", 20)
    rng, texts = random.Random(0), []
    for _ in range(180):
        is_new = len(texts) < 5 or rng.random() < 0.5
        texts.append(
            random_text(99, rng) if is_new else edited(rng.choice(texts), rng.randrange(3), rng)
        )
    return [write(tmp_path / f"in/{n}", json_lines(texts[60 * n : 60 * n + 60])) for n in range(3)]


def places(rows):
    return [(r["file"], r["line"], r["copy_of"]["file"][-1], r["copy_of"]["line"]) for r in rows]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["exact", "near"])
def test_building_week_by_week_drops_what_one_build_drops(build, weeks, tmp_path, mode):
    flags, folders, rows = ["gpt", "--dedup", mode, "--save_dropped"], [], []
    for week in weeks:
        against = ["--dedup_against", *folders] if folders else []
        outcome = build(*flags, *against, input=week, output=f"week{week.name}")
        folders.append(outcome.dataset())
        rows += dropped_of(folders[-1])
        week.rename(tmp_path / week.name)  # an earlier dataset's input is not needed
    for week in weeks:
        (tmp_path / week.name).rename(week)
    assert places(rows) == places(dropped_of(build(*flags, input=tmp_path / "in").dataset()))
    earlier = [row for row in dropped_of(folders[2]) if row["reason"] == "in_earlier_dataset"]
    by = {f.name: sum(row["copy_of"]["dataset"] == str(f) for row in earlier) for f in folders[:2]}
    assert min(by.values()) > 0
    assert manifest_of(folders[2])["dropped"]["in_earlier_dataset"]["by"] == by
    assert f"week1: {by['week1']} copies" in outcome.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("theirs", "ours", "message"),
    [
        (
            "",
            "exact",
            "keeps no signatures for --dedup_against. Build it again with --dedup exact.",
        ),
        (
            "--dedup exact",
            "near",
            "Build it again with --dedup near --dedup_threshold 0.8, or pass",
        ),
        ("--dedup near", "near --dedup_threshold 0.6", "of --dedup near --dedup_threshold 0.8,"),
    ],
)
def test_signatures_that_do_not_fit_are_refused_with_the_remedy(
    build, built, vocab, theirs, ours, message
):
    old = built("gpt", "--input", SAMPLE, "--vocab", vocab, *theirs.split())
    outcome = build("gpt", "--dedup", *ours.split(), "--dedup_against", old.path)
    assert message in outcome.refusal()
    assert not outcome.output.exists()


@pytest.fixture
def old(built, vocab, tmp_path):
    data = built("gpt", "--input", SAMPLE, "--vocab", vocab, "--dedup", "near")
    return shutil.copytree(data.path, tmp_path / "old")


def flip_a_byte(folder):
    (path,) = folder.glob("*.signatures")
    path.write_bytes(path.read_bytes()[:-1] + bytes([path.read_bytes()[-1] ^ 1]))


def set_another_version(folder):
    manifest = manifest_of(folder)
    manifest["options"]["signature_version"] = 99
    write(folder / "manifest.json", json.dumps(manifest))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (flip_a_byte, "its SHA-256 is not the manifest's"),
        (set_another_version, "the signatures of another release"),
        (lambda folder: next(folder.glob("*.signatures")).unlink(), "missing or cut short"),
        (lambda folder: write(folder / "origins.json", "[]"), "origins.json: missing or damaged"),
        (shutil.rmtree, "no such folder"),
    ],
)
def test_a_damaged_dataset_is_refused(build, old, damage, message):
    damage(old)
    assert message in build("gpt", "--dedup", "near", "--dedup_against", old).refusal()


def test_a_dataset_is_not_built_against_itself(build, old):
    flags = ["--dedup", "near", "--dedup_against", old, "--overwrite"]
    assert "names --output itself" in build("gpt", *flags, output="old").refusal()


@pytest.mark.slow
def test_another_task_and_a_higher_threshold_fit_and_other_rewriting_is_warned_of(
    build, old, tmp_path
):
    before, source = digests(old), write(tmp_path / "new", json_lines([SAMPLE_TEXTS[3], "渡船"]))
    flags = ["--dedup", "near", "--dedup_threshold", 0.9, "--dedup_against", old]
    outcome = build("unilm", *flags, "--script", "simplified", input=source)
    assert "1 in_earlier_dataset" in outcome.stdout
    assert f"this build differs in --script from {old}" in outcome.stderr
    assert digests(old) == before


@pytest.mark.slow
def test_the_transform_needs_a_folder_that_a_clusters_workers_share(old, tmp_path, monkeypatch):
    monkeypatch.setattr("transforms.deduplicate._LOCAL_RUNNERS", ())
    texts, folder = [SAMPLE_TEXTS[3] + "。", "渡船", "夜市", "渡船"], tmp_path / "spill"
    source = t.ReadArticles(write(tmp_path / "new", json_lines(texts)))
    with pytest.raises(UsageError, match="Pass spill_folder"):
        beam.Pipeline(FnApiRunner()) | t.Deduplicate(source)
    with beam.Pipeline(FnApiRunner()) as p:
        kept = p | t.Deduplicate(source, "near", dedup_against=old, spill_folder=folder)
        assert_that(kept | beam.FlatMap(lambda batch: batch.data.texts()), equal_to(texts[1:3]))
    assert [*folder.iterdir()] == []
