"""The command as a process of its own."""

import os
import subprocess
import sys

import pytest

import corpusmill
from tests.corpora import SAMPLE


def status_when_nobody_reads(*arguments):
    """As after `2>&1 | head`, once that has its lines."""
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-c", "from pipeline.cli import main; main()", *map(str, arguments)]
    with os.fdopen(writing, "wb") as pipe:
        return subprocess.run(command, stdout=pipe, stderr=pipe).returncode


def test_a_recipe_is_built_whole_though_its_output_is_not_read(kitchen):
    assert status_when_nobody_reads("run", kitchen.write()) == 0
    assert kitchen.rebuilt() == {}
    assert len(corpusmill.open(kitchen.output).manifest["mixture"]) == 3


def test_the_exit_status_is_the_same_though_the_output_is_not_read(build, command):
    folder = build().dataset()
    assert status_when_nobody_reads("inspect", folder) == 0
    assert status_when_nobody_reads("inspect", folder / "missing") == 2
    next(folder.glob("*.tfrecord")).unlink()
    assert status_when_nobody_reads("verify", folder) == command("verify", folder).status != 0


def in_shell(redirection, *arguments, code="from pipeline.cli import main; main()"):
    command = ["bash", "-c", f'"$@" {redirection}', "-", sys.executable, "-c", code]
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)
    return done.returncode, done.stderr


def test_a_closed_or_full_stream_gives_no_traceback(data):
    folder = data("gpt").path
    assert in_shell(">&-", "--help") == (0, "")
    assert in_shell(">&- 2>&- <&-", "verify", folder) == (0, "")
    assert in_shell("2>&-", "verify", folder / "missing") == (2, "")
    if sys.platform == "linux":
        status, stderr = in_shell(">/dev/full", "--help")
        assert (status, len(stderr.splitlines())) == (1, 1)


@pytest.mark.parametrize(
    "redirection", ["| true; exit $PIPESTATUS", pytest.param(">&- 2>&-", marks=pytest.mark.slow)]
)
def test_a_script_builds_though_nobody_reads(tmp_path, vocab, redirection):
    code = "import corpusmill, sys; _, a, b, c = sys.argv; "
    code += "corpusmill.build('gpt', input=a, vocab=b, output=c)"
    assert in_shell(redirection, SAMPLE, vocab, tmp_path / "out", code=code) == (0, "")
    assert corpusmill.open(tmp_path / "out").num_records()
