"""Looking at what a build left on disk, and what it said."""

import hashlib
import json
import re

from pipeline.cli import COMPILING


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_bytes())


def digests(folder, pattern="*"):
    """Every entry, hidden ones too, with a hash of each file."""
    return {
        path.name: path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.glob(pattern)
    }


def rejects_of(folder):
    (path,) = folder.glob("rejected*.jsonl")
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def dropped_of(folder):
    return [json.loads(line) for line in (folder / "dropped.jsonl").read_bytes().splitlines()]


def messages(stderr):
    """Without what says only that a run is slow, which the machine and earlier tests decide."""
    lines = re.sub(r"(Building|Counting) +\d+%\|.*? left *", "", stderr).splitlines()
    return "".join(f"{line}\n" for line in lines if line.strip() and line != COMPILING)
