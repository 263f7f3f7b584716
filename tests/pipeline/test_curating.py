import apache_beam as beam
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import transforms as t
from corpusmill.reading import units
from tests.corpora import HOSTILE, SAMPLE_TEXTS, json_lines, write
from tests.judges import library_ids, read_with_tensorflow, text_ids
from tests.outputs import digests, manifest_of

TEXTS = [*map(str.__add__, SAMPLE_TEXTS[::2], SAMPLE_TEXTS[1::2])]
FLAGS = ["--num_shards", 3, "--min_chars", 90, "--script", "simplified"]


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Three units of several batches. The last has near copies, and one more article."""
    monkeypatch.setattr(units, "_BATCH_ARTICLES", 3)
    write(tmp_path / "in/0", json_lines([HOSTILE, *TEXTS[:4], TEXTS[1] + "\n"]))
    write(tmp_path / "in/1", json_lines([TEXTS[0], "短", *TEXTS[4:]]))
    write(tmp_path / "in/2", json_lines([text + "。" for text in TEXTS] + ["渡船六点开出" * 20]))
    return tmp_path / "in"


def stored_ids(folder, pattern="*.tfrecord"):
    return text_ids(read_with_tensorflow(folder.glob(pattern)))


@pytest.mark.parametrize(("mode", "copies"), [("exact", 2), ("near", 2 + len(TEXTS))])
def test_the_first_copy_stays_and_all_the_rest_is_accounted_for(
    build, command, source, mode, copies
):
    outcome = build("gpt", "--min_chars", 90, "--num_shards", 3, "--dedup", mode, input=source)
    kept = TEXTS + [text + "。" for text in TEXTS if mode == "exact"] + ["渡船六点开出" * 20]
    assert stored_ids(outcome.dataset()) == library_ids(kept)
    assert f"{len(kept)} used + 0 empty + 0 rejected + {copies + 2} dropped" in outcome.stdout
    dropped = manifest_of(outcome.output)["dropped"]
    assert dropped["too_short"] == {"articles": 2, "samples": [HOSTILE, "短"]}
    assert dropped[f"{mode}_duplicate"]["articles"] == copies
    assert command("report", outcome.output).status == 0
    page = (outcome.output / "report.html").read_text("utf-8")
    assert (f"{copies} {mode}_duplicate" in page, "&lt;script&gt;" in page) == (True, True)
    assert "<script" not in page


def test_no_near_copy_is_on_both_sides_of_the_validation_split(build, source):
    flags = ["--min_chars", 90, "--dedup", "near", "--validation_fraction", 0.5]
    folder = build("gpt", *flags, input=source).dataset()
    assert stored_ids(folder, "validation*")
    assert sorted(stored_ids(folder)) == sorted(library_ids([*TEXTS, "渡船六点开出" * 20]))


def test_the_public_transforms_write_the_commands_shards(build, source, tokenizer, tmp_path):
    policy = t.CleanPolicy(normalize=True, script="simplified", min_chars=90)
    articles = t.ReadArticles(source, num_shards=3)
    with beam.Pipeline(FnApiRunner()) as p:
        (
            p
            | t.Deduplicate(articles, "near", clean=t.CleanArticles(policy, tokenizer))
            | t.CutSentences()
            | t.GroupArticles()
            | t.Tokenize(tokenizer)
            | t.Pack(packing="dense")
            | t.WriteExamples(tmp_path / "own")
        )
    flags = [*FLAGS, "--normalize", "--dedup", "near", "--packing", "dense"]
    folder = build("gpt", *flags, input=source).dataset()
    assert digests(tmp_path / "own", "*.tfrecord") == digests(folder, "*.tfrecord")
    assert manifest_of(tmp_path / "own")["dropped"] == manifest_of(folder)["dropped"]


def test_a_counted_vocabulary_is_that_of_the_cleaned_text(build, tmp_path):
    source = write(tmp_path / "a", json_lines(["後來Ａ", "後來Ａ"]))
    flags = ["--script", "simplified", "--normalize", "--dedup", "exact"]
    outcome = build("gpt", *flags, input=source, vocab=None)
    assert (outcome.dataset() / "vocab.txt").read_text("utf-8").split()[5:8] == ["a", "后", "来"]
    assert "2 normalized, 2 converted" in outcome.stdout


def test_a_resumed_run_drops_the_same_copies(build, source):
    write(source / "3", "{")
    flags = [*FLAGS, "--dedup", "near"]
    assert "were rejected" in build("gpt", *flags, input=source).refusal()
    (receipt,) = source.parent.glob("out/.*/*/00002.receipt")
    receipt.unlink()
    again = build("gpt", *flags, "--max_rejected", 0.1, input=source)
    fresh = build("gpt", *flags, "--max_rejected", 0.1, input=source, output="fresh")
    assert "Resuming: 2 of 3" in again.stderr
    assert digests(again.dataset()) == digests(fresh.dataset())


def test_a_unit_of_nothing_but_copies_gives_a_warning_and_no_shard(build, tmp_path):
    for name in "ab":
        write(tmp_path / "in" / name, json_lines(TEXTS))
    outcome = build("gpt", "--dedup", "exact", "--num_shards", 2, input=tmp_path / "in")
    assert stored_ids(outcome.dataset(), "corpus-00000-of-00001.tfrecord") == library_ids(TEXTS)
    assert "1 of the 2 shards" in outcome.stderr


def test_filters_that_leave_nothing_are_named(build):
    assert "(20 too_short). Loosen" in build("gpt", "--min_chars", 9999).refusal()
