"""What every task gets from the code that they share."""

import json
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import corpusmill
from corpusmill.flags import flag
from corpusmill.records.features import Feature, Table
from corpusmill.steps.make_records import MakeRecords
from pipeline.tasks import TASKS
from pipeline.tasks.task import Task, input_flag
from tests.corpora import SAMPLE_TEXTS, json_lines, write
from tests.loading import column

CODES = Feature("codes", "ids")


def initials_maker(width):
    def make(batch):
        codes = batch.data.codes[batch.data.offsets[:-1, None] + np.arange(width)]
        yield batch.holding(Table({CODES: codes.astype(np.int32)}, files={}))

    return make


@dataclass(frozen=True, kw_only=True)
class Initials(Task):
    """the first characters of each article"""

    input: list[str] = input_flag()
    width: int = flag(2, "how many")
    vocab_size: int = flag(0x110000, "one more than the largest code point")

    def own_steps(self):
        settings = {"task": "initials", "tokenizer": {"vocab_size": self.vocab_size}}
        return [MakeRecords(partial(initials_maker, self.width), settings)]


def test_a_whole_new_task_fits_in_this_file(build, command, monkeypatch, tmp_path):
    monkeypatch.setitem(TASKS, "initials", Initials)
    twice = write(tmp_path / "twice", json_lines(SAMPLE_TEXTS * 2))
    folder = build("initials", "--width", 3, "--dedup", "exact", input=twice, vocab=None).dataset()
    expected = [[*map(ord, text[:3])] for text in SAMPLE_TEXTS]
    data = corpusmill.open(folder)
    for batches in data.to_numpy(shuffle=False), data.to_tf(shuffle=False):
        assert column(batches, "codes").tolist() == expected
    assert " ".join(map(str, expected[0])) in command("inspect", folder).stdout
    assert (command("verify", folder).status, command("report", folder).status) == (0, 0)


def test_verify_checks_a_new_feature_by_its_declared_kind(build, command, monkeypatch):
    monkeypatch.setitem(TASKS, "initials", Initials)
    folder = build("initials", "--vocab_size", 128, vocab=None).dataset()
    assert "has codes outside the vocabulary" in command("verify", folder).stdout


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("dialogues", "source 0 (film.jsonl)\n[CLS]1 0[SEP][CLS]"),
        ("stream", "\n0 1 2 3 "),
        ("labelled", ", row "),
    ],
)
def test_inspect_verify_and_report_take_it(request, command, tmp_path, name, shown):
    data = request.getfixturevalue(name)
    assert shown in command("inspect", data.path).stdout
    assert json.loads(command("inspect", data.path, "--json").stdout)["manifest"] == data.manifest
    assert "all intact" in command("verify", data.path).stdout
    assert command("report", data.path, "--output", tmp_path / "report.html").status == 0
    assert f"{data.manifest['input']['rows']} read" in (tmp_path / "report.html").read_text()
