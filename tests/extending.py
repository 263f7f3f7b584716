"""A copy of the code with one more file and one more line, as a developer would add them."""

import os
import shutil
import subprocess
import sys

from tests.conftest import Outcome
from tests.corpora import ROOT
from tests.outputs import messages


def extended_copy(tmp_path, example, target, registry, after, line):
    """Copies `example` to `target`, and adds `line` to `registry`, below the one line that has
    `after` and indented like it. The three paths are from the repository's root.

    Gives a function that runs the copy's command. With `code`, it runs that Python instead.
    """
    copy = tmp_path / "extended"
    for package in "corpusmill", "transforms", "pipeline":
        shutil.copytree(ROOT / package, copy / package)  # with times and caches: nothing compiles
    shutil.copy(ROOT / example, copy / target)
    lines = (copy / registry).read_text().splitlines(keepends=True)
    (at,) = (number for number, each in enumerate(lines) if after in each)
    indent = lines[at].removesuffix(lines[at].lstrip())
    lines.insert(at + 1, f"{indent}{line}\n")
    (copy / registry).write_text("".join(lines))

    def run(*arguments, code=None):
        program = ["-c", code] if code else ["-m", "pipeline.cli"]
        done = subprocess.run(
            [sys.executable, "-P", *program, *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": str(copy)},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        return Outcome(done.returncode, done.stdout, messages(done.stderr))

    return run


HELP = """
import sys
from pipeline import cli
try:
    cli.run(["build", "gpt", "--help"])
finally:
    assert "numpy" not in sys.modules
"""


def succeeded(outcome):
    assert outcome.status == 0, outcome.stderr
    return outcome.stdout
