"""A filter is one new file and one line, as docs/development.md shows."""

import pytest

from tests.corpora import ROOT, SAMPLE_TEXTS, as_json_lines, json_lines, write
from tests.extending import HELP, extended_copy, succeeded
from tests.outputs import digests, manifest_of

LINE = '"openings:DropOpenings",'
OWN_PIPELINE = """
import sys
import apache_beam as beam
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
import transforms as t

with beam.Pipeline(FnApiRunner()) as p:
    kept = p | t.ReadArticles("in.jsonl") | t.DropOpenings("openings.txt")
    tokens = kept | t.CutSentences() | t.GroupArticles() | t.Tokenize(t.load_tokenizer(sys.argv[1]))
    tokens | t.Pack() | t.WriteExamples("own")
"""


def test_the_developers_page_shows_the_example_as_it_is():
    page, example = (ROOT / "docs/development.md").read_text(), (ROOT / "examples/new_filter.py")
    assert example.read_text().split("\n\n\n")[-1] in page
    assert LINE in page


@pytest.mark.slow
def test_it_has_a_flag_a_count_an_identity_a_recipe_key_a_dry_run_and_a_transform(tmp_path, vocab):
    command = extended_copy(
        tmp_path,
        example="examples/new_filter.py",
        target="corpusmill/steps/openings.py",
        registry="corpusmill/steps/curating.py",
        after='"blocklist:DropBlocked"',
        line=LINE,
    )

    def run(*arguments, **code):
        return succeeded(command(*arguments, **code))

    texts = [*SAMPLE_TEXTS, "页面不存在。请返回首页。"]
    write(tmp_path / "in.jsonl", json_lines(texts))
    openings = write(tmp_path / "openings.txt", "页面不存在\n")
    flags = ["--vocab", vocab, "--drop_openings", openings]
    gpt = ["build", "gpt", "--input", "in.jsonl", "--output", "out", *flags]
    assert "--drop_openings" in run(code=HELP)
    assert "21 read, 1 dropped" in run(*gpt, "--dry_run")
    assert "1 opening" in run(*gpt)
    assert "drop_openings" in manifest_of(tmp_path / "out")["made_from"]["files"]
    run("report", "out")
    assert "1 opening" in (tmp_path / "out/report.html").read_text()

    run(vocab, code=OWN_PIPELINE)
    assert digests(tmp_path / "own", "*.tfrecord") == digests(tmp_path / "out", "*.tfrecord")

    write(tmp_path / "rows.jsonl", as_json_lines([{"text": each, "label": 0} for each in texts]))
    assert "1 opening" in run("build", "classify", "--train", "rows.jsonl", "--output", "c", *flags)

    recipe = "task: text\noutput: mix\ndrop_openings: openings.txt\nsources: {a: {input: in.jsonl}}"
    write(tmp_path / "mix.yaml", recipe)
    assert "1 opening" in run("run", "mix.yaml")
    assert "a: up to date" in run("run", "mix.yaml")
    write(openings, "请登录\n")
    assert "since its drop_openings changed" in run("run", "mix.yaml")
