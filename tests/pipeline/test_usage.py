import subprocess
import sys

import pytest

from pipeline.runners.runner import Runner
from tests.corpora import SAMPLE_TEXTS, VOCABULARY, json_lines, write


@pytest.fixture(autouse=True)
def no_work_may_start(monkeypatch, tmp_path):
    monkeypatch.setattr(Runner, "run", lambda *_: pytest.fail("the pipeline was started"))
    yield
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("roberta --mask_rate 1.5", "--mask_rate must be between 0 and 1, got 1.5"),
        ("roberta --mask_rate nan", "--mask_rate"),
        ("roberta --dupe_factor 0", "--dupe_factor must be from 1 to 100, got 0"),
        ("roberta --masking dynamic --dupe_factor 5", "Leave --dupe_factor out"),
        ("roberta --user_dict gone.txt", "gone.txt: No such file"),
        ("roberta --mask_split 80,10", "--mask_split must be three percentages"),
        ("roberta --max_predictions 513", "--max_predictions must be from 1 to 512"),
        ("roberta --mask_unit ngram --mask_rate 0.7", "--mask_rate must be from 0 to 0.66"),
        ("roberta --pairs sop", "--pairs needs --record_format bert"),
        ("roberta --record_format bert --masking dynamic", "needs stored masks"),
        ("roberta --record_format bert --packing dense", "cannot keep articles apart"),
        ("roberta --packing stream", "Use dense"),
        ("roberta --segmented --user_dict a.txt", "--user_dict is for jieba's words"),
        ("unilm --packing dense", "Leave --packing out"),
        ("gpt --dedup exact --dedup_threshold 0.9", "is for --dedup near"),
        ("gpt --output_format megatron --packing greedy", "Leave --packing out"),
        ("gpt --output_format megatron --sequence_length=512", "Leave --sequence_length out"),
        ("gpt --output_format megatron --framing record", "Leave --framing out"),
        ("gpt --output_format megatron --compression gzip", "Leave --compression out"),
        ("gpt --output_format jsonl", "Choose --output_format tfrecord or parquet or megatron"),
        ("roberta --output_format megatron", "so roberta cannot write it"),
        ("dialogue --output_format parquet", "records of a fixed length"),
        ("windows --output_format parquet", "records of a fixed length"),
        ("text --output_format tfrecord", "Choose --output_format jsonl or parquet"),
        ("text --keep_fields id,,url", "has an empty name"),
        ("text --keep_fields Text", "has text already"),
        ("text --keep_fields meta,meta.url", "Leave meta.url out"),
        ("gpt --dedup_against old", "--dedup_against needs --dedup"),
        ("gpt --keep_if score", "--keep_if cannot read 'score'"),
        ("gpt --dedup near --dedup_threshold 80", "--dedup_threshold must be from 0.5 to 1"),
        ("gpt --min_chinese_share 50", "--min_chinese_share must be from 0 to 1"),
        ("gpt --sequence_length 3", "--sequence_length must be from 4"),
        ("gpt --sequence_length long", "invalid int value"),
        ("gpt --workers 0", "--workers"),
        ("gpt --encoding rot13", "--encoding must name a text encoding"),
        ("gpt --text_field a,,b", "--text_field"),
        ("gpt --validation_fraction 1", "--validation_fraction"),
        ("gpt --num_shards 2", "at most 1 parts"),
        ("gpt --num_shards 1 --shard_size_mb 5", "Drop it or --shard_size_mb"),
        ("gpt --mask_rate 0.2", "--mask_rate is for roberta only"),
        ("gpt --sequence_len=8", "Did you mean --sequence_length?"),
        ("gpt --direct_num_workers many", "--direct_num_workers"),
        ("gpt --runner Nonesuch", "--runner Nonesuch"),
        ("gpt --shuffle yes", "invalid choice: 'yes'"),
        ("gpt --output s3://", "--output must be local, s3://BUCKET"),
        ("gpt --runner DataflowRunner", "Dataflow needs --project"),
        ("gpt --runner FlinkRunner --flink_master host", "--flink_master must be HOST:PORT"),
        ("gpt --runner FlinkRunner --job_server_java_launcher no-java", "Flink needs Java"),
        ("gpt --input gone.jsonl", "gone.jsonl: no such file"),
        ("gpt --input gone/*", "gone/*: no such file"),
        ("gpt --vocab gone.txt", "gone.txt: No such file"),
        ("gpt --output ftp://host/x", "--output must be local, s3://BUCKET/... or gs://BUCKET/..."),
        ("gpt --output /dev/null/x", "cannot be a folder"),
        ("gpt --text_field body", 'sample.jsonl:1: no field "body" (found: title, text)'),
        ("gpt --text_field titel,text", 'no field "titel"'),
        ("gpt --format wikiextractor", "Check --format"),
        ("gpt --encoding gbk", "this is UTF-8"),
        ("bert", "invalid choice: 'bert'"),
    ],
)
def test_a_mistake_is_one_line_before_any_work_starts(build, arguments, message):
    assert message in build(*arguments.split()).refusal()


def test_roberta_needs_a_mask_token(build, tmp_path):
    vocab = write(tmp_path / "v.txt", "\n".join(t for t in VOCABULARY if t != "[MASK]"))
    assert "v.txt: no [MASK]" in build("roberta", vocab=vocab).refusal()


def test_one_file_in_another_encoding_among_good_ones_is_named(build, tmp_path):
    for number in range(20):
        encoding = "gb18030" if number == 13 else "utf-8"
        write(tmp_path / f"in/{number}", json_lines(SAMPLE_TEXTS).encode(encoding))
    assert "in/13:1: not utf-8" in build(input=tmp_path / "in").refusal()


def test_text_from_the_input_cannot_drive_the_terminal(build, tmp_path):
    source = write(tmp_path / "a\x1b[31m\n", '{"\\u001b]0;title\\u0007\\n": "x"}')
    line = build(input=source).refusal()
    assert line.isprintable()
    assert r"\x1b]0;title" in line


@pytest.mark.parametrize("arguments", ["--help", "build roberta --help", "build gpt --seed x"])
def test_help_and_usage_errors_import_neither_beam_nor_numba(arguments):
    command = [sys.executable, "-X", "importtime", "-c", "from pipeline.cli import main; main()"]
    result = subprocess.run([*command, *arguments.split()], capture_output=True, text=True)
    assert "corpusmill.settings" in result.stderr
    assert "apache_beam" not in result.stderr
    assert "numba" not in result.stderr
