"""Run in two processes: each checks the rows that Accelerate's first process has sent it."""

import os
import sys
from pathlib import Path

import corpusmill
from tests.frameworks.packed import leak_under_trainer, tiny


def main(folder, output):
    data = corpusmill.open(folder)
    for is_given in False, True:
        model = tiny("mistral")
        rows = data.to_torch(None, model=model if is_given else None)
        assert leak_under_trainer(model, rows, output) < 1e-3
    Path(output, f"passed-{os.environ['RANK']}").touch()


if __name__ == "__main__":
    main(*sys.argv[1:])
