"""Parquet and Megatron's format. tests/frameworks has their trainers' own readers open them."""

import json
import shlex
import shutil

import apache_beam as beam
import numpy as np
import pyarrow.parquet
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import corpusmill
import transforms as t
from corpusmill.batching.batches import map_arrays
from corpusmill.shards.parquet import files
from tests.corpora import CLS, SAMPLE, SEP, as_json_lines, json_lines, made_up_articles, write
from tests.judges import library_ids
from tests.outputs import digests, manifest_of

PARQUET, MEGATRON = ("--output_format", "parquet"), ("--output_format", "megatron")
TEXTS = made_up_articles(90)


@pytest.fixture
def source(tmp_path):
    for number in range(3):
        rows = [{"text": text, "b": text[:9], "label": len(text) % 3} for text in TEXTS[number::3]]
        write(tmp_path / f"in/{number}", as_json_lines(rows))
    return tmp_path / "in"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "columns"),
    [
        ("gpt --shard_size_mb 0.01 --validation_fraction 0.3", "attention_mask labels"),
        (
            "gpt --framing article --packing stream --compression gzip",
            "position_ids labels length",
        ),
        ("gpt --framing article --packing dense", "position_ids labels length segment_ids"),
        ("roberta --dupe_factor 2 --shuffle global --shard_size_mb 0.01", "attention_mask labels"),
        ("roberta --masking dynamic --packing dense", "position_ids segment_ids word_starts"),
        ("roberta --record_format bert --dupe_factor 1", "attention_mask labels token_type_ids"),
        (
            "roberta --record_format bert --pairs nsp --dupe_factor 1",
            "attention_mask labels token_type_ids next_sentence_label",
        ),
        ("unilm --compat bert4keras", "attention_mask"),
        ("classify --text_pair_field b", "attention_mask token_type_ids labels row"),
    ],
)
def test_parquet_gives_the_batches_of_tfrecords_and_has_them_as_columns(
    build, command, source, monkeypatch, job, columns
):
    monkeypatch.setattr(files, "_GROUP_BYTES", 9000)
    flags = [*job.split(), "--sequence_length", 64]
    usual, folder = (
        build(*flags, *f, input=source, output=f"o{len(f)}").dataset() for f in ((), PARQUET)
    )
    ours, theirs = corpusmill.open(folder), corpusmill.open(usual)
    assert (ours.manifest["format_version"], ours.manifest["counts"]) == (
        2,
        theirs.manifest["counts"],
    )
    for split in {shard["split"] for shard in theirs.manifest["shards"]}:
        loaders = (each.to_numpy(7, split=split, rank=1, world_size=2) for each in (ours, theirs))
        for pair in zip(*loaders, strict=True):
            assert pair[0].keys() == pair[1].keys()
            map_arrays(np.testing.assert_array_equal, *pair)

    table = pyarrow.parquet.read_table(ours.files())
    assert table.column_names == ["input_ids", *columns.split()]
    if "unilm" not in job and "dynamic" not in job:  # whose loaders draw what the model sees
        (batch,) = theirs.to_numpy(10**6, shuffle=False)
        shared = batch.keys() & table.column_names
        assert {"input_ids", "labels"} <= shared
        assert table.select([*shared]).to_pydict() == {n: batch[n].tolist() for n in shared}

    def shown(path):
        records = json.loads(command("inspect", path, "--json", "--start", 5).stdout)["records"]
        return [record | {"shard": None} for record in records]

    assert shown(folder) == shown(usual)
    assert command("verify", folder).status == command("report", folder).status == 0


def test_megatron_has_each_articles_framed_ids_and_says_where(build, command, tmp_path):
    texts = [*TEXTS[:9], "\u200b"]  # the last gives no token
    source = write(tmp_path / "a", json_lines(texts))
    outcome = build("gpt", *MEGATRON, "--shard_size_mb", 0.01, input=source, output="my out")
    (line,) = [line for line in outcome.stdout.splitlines() if "--train-data-path" in line]
    prefixes = shlex.split(line.partition("--train-data-path")[2])[1::2]
    ids = np.concatenate([np.fromfile(f"{prefix}.bin", "<u2") for prefix in prefixes])
    assert ids.tolist() == [n for text in texts for n in (CLS, *library_ids([text]), SEP)]
    manifest = manifest_of(outcome.dataset())
    assert (manifest["format_version"], manifest["counts"]["records_per_pass"]) == (2, 10)
    assert line in command("inspect", outcome.output).stdout
    assert command("report", outcome.output).status == 0
    with pytest.raises(corpusmill.UsageError, match="Megatron's own loader"):
        corpusmill.open(outcome.output).to_numpy()
    next(outcome.output.glob("*.idx")).unlink()
    with pytest.raises(corpusmill.DatasetError, match="idx is missing"):
        corpusmill.open(outcome.output)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "pattern"),
    [
        ("gpt --output_format parquet", "*.parquet"),
        ("gpt --output_format megatron", "*.bin"),
        ("gpt --output_format megatron", "*.idx"),
        ("gpt --output_format megatron", "*.origins"),
        ("text", "*.jsonl"),
        ("text --compression gzip", "*.gz"),
        ("text --output_format parquet", "*.parquet"),
    ],
)
def test_verify_finds_a_flipped_byte_anywhere(built, command, vocab, tmp_path, job, pattern):
    flags = [*job.split(), "--input", SAMPLE, *(["--vocab", vocab] if "gpt" in job else [])]
    folder = shutil.copytree(built(*flags).path, tmp_path / "copy")
    (path,) = folder.glob(pattern)
    whole = path.read_bytes()
    for place in np.linspace(0, len(whole) - 1, 12, dtype=int):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
        outcome = command("verify", folder)
        assert (outcome.status, f"{path}: " in outcome.stdout) == (2, True), outcome.stderr


def test_a_loader_refuses_a_damaged_page(build):
    (path,) = build("gpt", *PARQUET).dataset().glob("*.parquet")
    whole = path.read_bytes()
    path.write_bytes(whole[:300] + bytes([whole[300] ^ 1]) + whole[301:])
    with pytest.raises(corpusmill.DatasetError, match="checksum"):
        [*corpusmill.open(path.parent).to_numpy()]


@pytest.mark.slow
def test_an_overwrite_in_another_format_leaves_nothing_of_the_first(build):
    fresh = digests(build("gpt", output="fresh").dataset())
    for flags in MEGATRON, PARQUET, ():
        folder = build("gpt", *flags, "--overwrite").dataset()
    assert digests(folder) == fresh


@pytest.mark.slow
def test_a_download_in_the_output_folder_is_in_the_way_only_of_its_own_format(
    build, command, tmp_path
):
    source = tmp_path / "test-00000-of-00001.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"text": TEXTS}), source)
    assert "is in the way" in build("gpt", *PARQUET, output=".").refusal()
    build("text", input=source, output=".", vocab=None).dataset()
    assert "90 read" in build("gpt", "--overwrite", input=tmp_path, output=".").stdout
    assert (source.exists(), command("verify", tmp_path).status) == (True, 0)


def tokens(pipeline, tokenizer):
    sentences = pipeline | t.ReadArticles(SAMPLE) | t.CutSentences()
    return sentences | t.GroupArticles() | t.Tokenize(tokenizer)


def test_the_public_transforms_write_the_commands_megatron_files(build, tokenizer, tmp_path):
    with beam.Pipeline(FnApiRunner()) as p:
        tokens(p, tokenizer) | t.FrameArticles() | t.WriteExamples(tmp_path / "own")
    folder = build("gpt", *MEGATRON).dataset()
    assert digests(tmp_path / "own", "[!m]*") == digests(folder, "[!m]*")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "name", "message"),
    [
        (t.Pack, "megatron", "takes what FrameArticles gives"),
        (t.Pack, "jsonl", "are for `corpusmill build text`"),
        (t.FrameArticles, "tfrecord", "for the output_format megatron"),
        (t.FrameArticles, "parquet", "records of a fixed length"),
    ],
)
def test_a_pipeline_cannot_write_records_in_a_format_that_does_not_fit(
    tokenizer, tmp_path, step, name, message
):
    options = t.OutputOptions(output_format=name)
    with pytest.raises(Exception, match=message), beam.Pipeline(FnApiRunner()) as p:
        tokens(p, tokenizer) | step() | t.WriteExamples(tmp_path, options)
