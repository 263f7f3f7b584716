"""The command as a process of its own."""

import os
import subprocess
import sys

import corpusmill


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
