"""How .ci/run reports skips. The script is the real one, and all that it calls is a stand-in."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.corpora import ROOT, write

pytestmark = pytest.mark.skipif(not shutil.which("setsid"), reason="CI needs Linux")

PROGRAMS = ["use_environment", "install_packages", "ruff", "lint-imports", "mypy", "chromium", "ip"]
SCRIPTS = ["run_local.sh", "run_tests.sh", "run_cluster_tests.sh", "run_framework_tests.sh"]
SCRIPTS += [".venv/bin/pip", ".venv/cluster/bin/pytest"]
PYTEST = f"{sys.executable} -m pytest"

SKIPPED_BY_A_FIXTURE = """
import pytest

@pytest.fixture
def site():
    pytest.skip("namespaces are not allowed: unshare: 1")

def test_one(site): ...
def test_two(site): ...
"""
SKIPPED_BY_A_MARK = """
import pytest

@pytest.mark.skip(reason="needs root")
def test_one(): ...
"""


@pytest.fixture
def ci(tmp_path):
    """Runs it where these scripts have these commands, and the others do nothing."""

    def run(commands, shared=tmp_path):
        functions = "".join(f"{name}() {{ :; }}\n" for name in PROGRAMS)
        write(tmp_path / "environment.sh", f"ROOT={tmp_path}\n{functions}")
        for name in SCRIPTS:
            write(tmp_path / name, f"#!/bin/sh\n{commands.get(name, '')}\n").chmod(0o755)
        script = write(tmp_path / ".ci/run", (ROOT / ".ci/run").read_text())
        variables = {"PATH": os.environ["PATH"], "PYTHON": "true", "CORPUSMILL_SHARED": str(shared)}
        variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        result = subprocess.run(["bash", script], env=variables, capture_output=True, text=True)
        return result.returncode, result.stdout.strip().split("\n\n")[-1].splitlines()

    (tmp_path / "data").mkdir()
    write(tmp_path / "pytest.ini", "")
    return run


def test_ci_ends_with_each_skipped_set_and_its_reason(ci, tmp_path):
    write(tmp_path / "test_hosts.py", SKIPPED_BY_A_FIXTURE)
    write(tmp_path / "test_disk.py", SKIPPED_BY_A_MARK)
    commands = {
        "run_tests.sh": f'[ -z "$1" ] || {PYTEST} test_disk.py',
        "run_cluster_tests.sh": f"{PYTEST} -p xdist -n 1 test_hosts.py",
        "run_framework_tests.sh": "echo SKIPPED test_jittor.py: runs on request",
    }
    assert ci(commands, shared="nowhere") == (
        0,
        [
            "Skipped:",
            "  test_disk.py: needs root",
            "  test_hosts.py: namespaces are not allowed: unshare: 1",
            "  test_jittor.py: runs on request",
            "  the real_data set: there is no nowhere/data",
        ],
    )


def test_ci_says_when_nothing_was_skipped(ci):
    assert ci({}) == (0, ["Nothing was skipped."])


@pytest.mark.parametrize("script", SCRIPTS[1:4])
def test_a_failure_keeps_its_status_and_the_list(ci, script):
    status, lines = ci({script: "echo SKIPPED a.py: why; exit 3"})
    assert status == 3
    assert lines == ["Skipped:", "  a.py: why", "A step failed, so some tests may not have run."]
