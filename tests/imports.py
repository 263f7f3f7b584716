"""What a loader imports, seen in a new process, since the tests' own has everything loaded."""

import subprocess
import sys


def modules_after_an_epoch(dataset, loader):
    """`loader` is a method's name, such as "to_numpy"."""
    epoch = f"[*corpusmill.open(sys.argv[1]).{loader}()]"
    command = [sys.executable, "-c", f"import sys, corpusmill; {epoch}; print(*sys.modules)"]
    return set(subprocess.check_output([*command, dataset.path], text=True).split())
