import bz2
import gzip
import json
import lzma
import math
import random
import re
import shutil
from collections import Counter

import pyarrow
import pyarrow.parquet
import pytest

from corpusmill.listing import plan_input
from corpusmill.reading import sampling
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import ArticleReader
from pipeline.estimating import dry_run
from tests.corpora import (
    SAMPLE_TEXT,
    as_json_lines,
    json_lines,
    made_up_articles,
    made_up_dialogues,
    wet_record,
    write,
)
from tests.outputs import manifest_of


def told(stdout):
    """Each figure, with sizes in bytes."""
    found = re.findall(r"^  (\w+) +(?:about )?([\d,.]+)(?: (KB|MB))?", stdout, re.M)
    units = {"": 1, "KB": 1e3, "MB": 1e6}
    return {label: float(number.replace(",", "")) * units[unit] for label, number, unit in found}


def assert_estimated(build, *flags, within, **paths):
    dry = build(*flags, "--dry_run", **paths)
    assert (dry.status, dry.output.exists()) == (0, False), dry.stderr
    folder, figures = build(*flags, **paths).dataset(), told(dry.stdout)
    manifest = manifest_of(folder)
    records = sum(each["records"] for each in manifest["shards"] if each["split"] == "train")
    assert figures.get("tokens", 0) == pytest.approx(manifest["counts"]["tokens"], rel=within)
    assert figures["records"] == pytest.approx(records, rel=within)
    stored = sum(each.stat().st_size for each in folder.iterdir() if each.suffix != ".json")
    vocabulary = sum(each.stat().st_size for each in folder.glob("tokenizer*"))
    assert figures["disk"] == pytest.approx(stored + vocabulary, rel=max(within, 0.02))
    return dry.stdout


@pytest.mark.parametrize(
    "flags",
    [
        "roberta --dupe_factor 2 --compression gzip --validation_fraction 0.2",
        "gpt --output_format megatron --min_chars 200 --dedup near",
        "dialogue",
        "classify --sequence_length 64",
    ],
)
def test_a_small_input_is_read_whole_so_the_counts_are_exact(build, tmp_path, flags):
    rows = [{"text": text, "label": n % 3} for n, text in enumerate(made_up_articles(150))]
    rows = made_up_dialogues(150) if flags == "dialogue" else rows
    source = write(tmp_path / "a.jsonl", as_json_lines(rows))
    stdout = assert_estimated(build, *flags.split(), input=source, within=0)
    assert "sample    all of" in stdout
    assert ("the duplicates" in stdout) == ("--dedup" in flags)


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(sampling, "_PIECE_BYTES", 1 << 14)
    monkeypatch.setattr(sampling, "_LEAST_HEAD_BYTES", 500_000)
    monkeypatch.setattr(dry_run, "_SAMPLE_BYTES", 1_000_000)
    monkeypatch.setattr(dry_run, "_LEAST_SAMPLE_BYTES", 0)
    monkeypatch.setattr(dry_run, "_SECONDS", math.inf)


@pytest.mark.parametrize(
    "flags", ["gpt --packing stream --sequence_length 4096", "roberta --dupe_factor 2"]
)
def test_a_sample_of_unlike_files_gives_the_whole_within_five_per_cent(
    build, tmp_path, small_samples, flags
):
    write(tmp_path / "in/a.jsonl", json_lines(made_up_articles(3000)))
    for number in range(300):
        write(tmp_path / f"in/b{number}.txt", "night market " * 400)
    stdout = assert_estimated(build, *flags.split(), input=tmp_path / "in", within=0.05)
    assert told(stdout)["sample"] < 1.2e6


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classify", "dialogue", "text", "unilm"])
def test_every_kind_of_task_is_estimated_from_a_sample(build, vocab, tmp_path, small_samples, task):
    rows = [{"text": text, "label": n % 3} for n, text in enumerate(made_up_articles(4000))]
    rows = made_up_dialogues(12_000) if task == "dialogue" else rows
    for number in range(40):
        write(tmp_path / f"in/{number}.jsonl", as_json_lines(rows[number::40]))
    paths = {"input": tmp_path / "in", "vocab": vocab if task == "classify" else None}
    stdout = assert_estimated(build, task, "--num_shards", 4, "--workers", 1, **paths, within=0.05)
    assert "sample    all of" not in stdout
    assert ("the vocabulary that would be counted" in stdout) == (task in ("dialogue", "unilm"))


def as_table(write_table):
    def convert(texts):
        sink = pyarrow.BufferOutputStream()
        write_table(pyarrow.table({"text": texts}), sink)
        return sink.getvalue().to_pybytes()

    return convert


def as_arrow(table, sink):
    with pyarrow.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, 50)


FORMS = {
    "jsonl": lambda texts: json_lines(texts).encode(),
    "jsonl.gz": lambda texts: gzip.compress(json_lines(texts).encode(), 1),
    "jsonl.bz2": lambda texts: bz2.compress(json_lines(texts).encode(), 1),
    "jsonl.zst": lambda texts: pyarrow.compress(json_lines(texts).encode(), "zstd", asbytes=True),
    "json": lambda texts: json.dumps([{"text": each} for each in texts], indent=1),
    "csv": lambda texts: "text\n" + "".join(f'"{each}"\n' for each in texts),
    "wet": lambda texts: b"".join(map(wet_record, texts)),
    "parquet": as_table(pyarrow.parquet.write_table),
    "arrow": as_table(as_arrow),
}


@pytest.mark.parametrize("suffix", FORMS)
@pytest.mark.parametrize("seconds", [0, math.inf])
def test_a_sample_stands_for_the_whole_in_every_format(tmp_path, small_samples, suffix, seconds):
    rng, letters = random.Random(0), [*filter(str.isalpha, SAMPLE_TEXT)]
    texts = ["".join(rng.choices(letters, k=rng.randint(1, 600))) for _ in range(4000)]
    path = write(tmp_path / f"a.{suffix}", FORMS[suffix](texts))
    plan = plan_input([str(path)], ArticleReader(InputOptions()))
    sample = sampling.sample_input(plan, 500_000, seconds)
    counts = Counter()
    for batch, weight in sample.batches:
        counts.update(estimated=weight * batch.ledger.counts["characters"], read=len(batch.data))
    assert counts["estimated"] == pytest.approx(sum(map(len, texts)), rel=0.05)
    assert counts["read"] <= 2000
    is_read_through = seconds and suffix.startswith(("jsonl.", "parquet"))
    assert sample.has_heads == (suffix not in ("jsonl", "arrow") and not is_read_through)


def test_it_warns_when_the_disk_cannot_hold_the_dataset_and_its_shuffle(build, monkeypatch):
    figures = told(build("roberta", "--dry_run").stdout)
    usage = shutil.disk_usage(".")._replace(free=2 * figures["disk"])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert build("roberta", "--dry_run").stderr == ""
    assert "the disk is too small" in build("roberta", "--dry_run", "--shuffle", "global").stderr


def test_it_says_what_a_sample_cannot_show(build):
    assert "where --max_tokens would cut" in build("windows", "--max_tokens", 9, "--dry_run").stdout


def test_it_warns_of_rejects_that_would_fail_the_build(build, tmp_path):
    source = write(tmp_path / "a.jsonl", json_lines(made_up_articles(19)) + "{\n")
    assert "5.0% of the sample was rejected" in build("gpt", "--dry_run", input=source).stderr
    assert build("gpt", "--dry_run", "--max_rejected", 0.1, input=source).stderr == ""


def estimated_characters(paths, seconds):
    sample = sampling.sample_input(
        plan_input([*map(str, paths)], ArticleReader(InputOptions())), 500_000, seconds
    )
    held = [(weight, batch.ledger.counts["characters"]) for batch, weight in sample.batches]
    assert sum(count for _, count in held) < 6e6
    return sum(weight * count for weight, count in held)


def random_texts(count, seed=0):
    rng, letters = random.Random(seed), [*filter(str.isalpha, SAMPLE_TEXT)]
    return ["".join(rng.choices(letters, k=300)) for _ in range(count)]


PACKED = {name: FORMS[name] for name in ("jsonl.gz", "jsonl.zst", "parquet")} | {
    "jsonl.xz": lambda texts: lzma.compress(json_lines(texts).encode(), preset=0),
}
REPEATED = ["night market " * 100] * 16_000  # 21 million characters, in a few kilobytes


@pytest.mark.parametrize("suffix", PACKED)
def test_a_file_that_packs_far_better_after_its_head_is_read_on(tmp_path, small_samples, suffix):
    texts = random_texts(2000) + REPEATED
    path = write(tmp_path / f"a.{suffix}", PACKED[suffix](texts))
    assert estimated_characters([path], math.inf) == pytest.approx(sum(map(len, texts)), rel=0.01)


@pytest.mark.parametrize("suffix", PACKED)
def test_a_tiny_file_that_holds_most_of_the_text_is_not_missed(tmp_path, small_samples, suffix):
    texts = random_texts(200)
    ordinary = PACKED[suffix](texts)
    for number in range(40):
        write(tmp_path / f"{number}.{suffix}", ordinary)
    write(tmp_path / f"20a.{suffix}", PACKED[suffix](REPEATED))
    due = sum(map(len, 40 * texts + REPEATED))
    assert estimated_characters([tmp_path], math.inf) == pytest.approx(due, rel=0.05)


@pytest.mark.parametrize("suffix", ["jsonl.gz", "jsonl.xz", "parquet"])
def test_the_head_of_a_tightly_packed_file_tells_its_size(
    tmp_path, small_samples, monkeypatch, suffix
):
    monkeypatch.setattr(sampling, "_LEAST_HEAD_BYTES", 2_500_000)
    monkeypatch.setattr(sampling, "_whole", lambda *_: None)
    path = write(tmp_path / f"a.{suffix}", PACKED[suffix](REPEATED))
    assert estimated_characters([path], 0) == pytest.approx(sum(map(len, REPEATED)), rel=0.5)


def test_a_giant_article_is_counted_and_not_cut(tmp_path, small_samples):
    texts = ["night market " * 1_500_000, "short"]
    plan = plan_input(
        [str(write(tmp_path / "a.jsonl", json_lines(texts)))], ArticleReader(InputOptions())
    )
    sample = sampling.sample_input(plan, 500_000, math.inf)
    found = sum(weight * batch.ledger.counts["characters"] for batch, weight in sample.batches)
    assert found == pytest.approx(len(texts[0]), rel=0.05)


def test_it_says_when_the_sample_is_too_small(build, tmp_path, small_samples, monkeypatch):
    texts = random_texts(4000)
    source = write(tmp_path / "a.jsonl", json_lines([*texts, "长" * 400]))
    assert build("gpt", "--dry_run", input=source).stderr == ""
    few = build("gpt", "--dry_run", "--min_chars", 400, input=source).stderr
    assert re.search("the sample is too small, since only [01] of its articles", few)
    assert "no text is left" in build("gpt", "--dry_run", "--min_chars", 10**6).stderr

    monkeypatch.setattr(dry_run, "_SECONDS", 0)
    monkeypatch.setattr(dry_run, "_LEAST_SECONDS", 0)
    uneven = write(tmp_path / "a.jsonl.gz", PACKED["jsonl.gz"](texts[:150] + REPEATED + texts))
    assert "too unlike each other" in build("gpt", "--dry_run", input=uneven).stderr
