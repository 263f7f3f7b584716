"""An input or an output format is one new file and one line."""

import json

import pytest

from tests.corpora import SAMPLE, write
from tests.extending import HELP, extended_copy, succeeded
from tests.outputs import manifest_of

pytestmark = pytest.mark.slow

SUBTITLES = """1
00:00:01,000 --> 00:00:03,000
渡船开了。

2
00:01:04,000 --> 00:01:06,500
天还没亮，
江上有雾。
"""
EPOCH = """
import sys, corpusmill
data = corpusmill.open(sys.argv[1])
assert "numpy" not in sys.modules
for batch in data.to_numpy(batch_size=4, shuffle=False):
    print({name: values.tolist() for name, values in batch.items()})
"""


def rows_in(folder):
    return [json.loads(line) for line in next(folder.glob("corpus*")).read_text().splitlines()]


def test_an_input_format_is_found_by_suffix_and_by_flag_in_a_build_and_a_recipe(tmp_path):
    run = extended_copy(
        tmp_path,
        example="examples/new_input_format.py",
        target="corpusmill/reading/formats/subrip.py",
        registry="corpusmill/reading/formats/__init__.py",
        after='"wet":',
        line='"srt": "subrip.SubRip",',
    )
    assert "arrow,wet,srt," in succeeded(run(code=HELP))
    write(tmp_path / "films/a.srt", SUBTITLES)
    write(tmp_path / "captions.txt", SUBTITLES)
    texts = [{"text": "渡船开了。"}, {"text": "天还没亮，\n江上有雾。"}]

    fields = "--keep_fields", "start", "--keep_if", "end != '00:00:03,000'"
    succeeded(run("build", "text", "--input", "films", "--output", "by_suffix", *fields))
    assert rows_in(tmp_path / "by_suffix") == [texts[1] | {"start": "00:01:04,000"}]
    flags = "--input", "captions.txt", "--format", "srt", "--output", "by_flag"
    succeeded(run("build", "text", *flags))
    assert rows_in(tmp_path / "by_flag") == texts

    sources = {"a": {"input": "films"}, "b": {"input": "captions.txt", "format": "srt"}}
    recipe = {"task": "text", "output": "mix", "sources": sources}
    succeeded(run("run", write(tmp_path / "recipe.yaml", json.dumps(recipe))))
    assert rows_in(tmp_path / "mix/a") == rows_in(tmp_path / "mix/b") == texts


def test_an_output_format_is_written_opened_verified_and_loaded(tmp_path, vocab):
    run = extended_copy(
        tmp_path,
        example="examples/new_output_format.py",
        target="corpusmill/shards/json_ids.py",
        registry="corpusmill/shards/__init__.py",
        after='"jsonl",\n',
        line='"json_ids",',
    )
    assert "jsonl,json_ids}" in succeeded(run(code=HELP))
    build = "build", "gpt", "--input", SAMPLE, "--vocab", vocab, "--sequence_length", 48
    succeeded(run(*build, "--output", "usual"))
    succeeded(run(*build, "--output", "new", "--output_format", "json_ids"))
    assert manifest_of(tmp_path / "usual")["shards"][0]["name"].endswith(".tfrecord")
    assert {len(row["token_ids"]) for row in rows_in(tmp_path / "new")} == {48}

    succeeded(run("verify", "new"))
    batches = succeeded(run("new", code=EPOCH))
    assert "input_ids" in batches
    assert batches == succeeded(run("usual", code=EPOCH))

    flags = "--input", SAMPLE, "--output", "text", "--output_format", "json_ids"
    assert "json_ids holds records of a fixed length" in run("build", "text", *flags).refusal()
    shard = tmp_path / "new/corpus-00000-of-00001.ids.jsonl"
    shard.write_bytes(shard.read_bytes().replace(b"[", b"{", 1))
    damaged = run("verify", "new")
    assert damaged.status
    assert shard.name in damaged.stdout + damaged.stderr
