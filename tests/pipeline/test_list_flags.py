"""A flag that takes a list adds up when it is repeated."""

import json

import pytest

from corpusmill.words.segmenter import Segmenter
from pipeline.arguments import job_from, parse_arguments
from tests.corpora import as_json_lines, write
from tests.outputs import manifest_of


def test_fields_functions_and_blocklists(build, tmp_path):
    rows = [{"a": "甲", "b": word, "id": 1, "url": "u"} for word in ("码头", "茶园", "渡船")]
    code = write(tmp_path / "f.py", "one = lambda t: t + '1'\ntwo = lambda t: t + '2'\n")
    pairs = {
        "text_field": ["a", "b"],
        "keep_fields": ["id", "url"],
        "function": [f"{code}:one", f"{code}:two"],
        "blocklist": [write(tmp_path / "x", "码头"), write(tmp_path / "y", "茶园")],
    }
    flags = [word for name, values in pairs.items() for v in values for word in (f"--{name}", v)]
    source = write(tmp_path / "a.jsonl", as_json_lines(rows))
    folder = build("text", *flags, input=source, vocab=None).dataset()
    kept = json.loads(next(folder.glob("corpus*")).read_bytes())
    assert kept == {"text": "甲\n渡船12", "id": 1, "url": "u"}
    assert manifest_of(folder)["options"]["function"] == "f.py:one,f.py:two"


def test_user_dictionaries_and_columns(vocab, tmp_path):
    one, other = write(tmp_path / "x", "渡船六\n"), write(tmp_path / "y", "点开出\n")
    argv = ["build", "roberta", "--input", "a", "--output", "b", "--vocab", vocab]
    argv += ["--user_dict", one, "--user_dict", other, "--columns", "text", "--columns=a,b"]
    job = job_from(*parse_arguments([*map(str, argv)]))
    both = Segmenter(write(tmp_path / "both", "渡船六\n点开出\n"))
    assert job.task.tokenize_step().loaded.user_dict_sha256 == both.user_dict_sha256
    assert job.reading.column_names == ["text", "a", "b"]


@pytest.mark.parametrize(
    "line",
    [
        "--runner DirectRunner mix.yaml",
        "--dry_run --runner DirectRunner mix.yaml --workers 2",
        "--workers 2 --streaming mix.yaml --runner DirectRunner",
        "mix.yaml --flink_conf_dir conf.yaml --runner DirectRunner",
    ],
)
def test_the_recipe_may_follow_beams_flags(line):
    arguments, beam_flags = parse_arguments(["run", *line.split()])
    assert (arguments.recipe, beam_flags[-2:]) == ("mix.yaml", ["--runner", "DirectRunner"])
