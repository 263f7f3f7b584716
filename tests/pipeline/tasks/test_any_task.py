"""What every task gets from the code that they share."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

import corpusmill
from corpusmill.dataset.briefing import Briefing
from corpusmill.reading.readers import ArticleReader
from corpusmill.records.table import Table
from corpusmill.settings import flag
from pipeline.tasks import TASKS
from pipeline.tasks.task import OneInputTask
from tests.corpora import SAMPLE_TEXTS
from tests.loading import column
from transforms.make_records import MakeRecords


@dataclass(frozen=True, kw_only=True)
class Initials(OneInputTask):
    """the first characters of each article"""

    width: int = flag(2, "how many")

    def reader(self, reading):
        return ArticleReader(reading)

    def briefing(self):
        return Briefing()

    def records(self, rows, staging):
        width = self.width

        def make(batch):
            codes = batch.data.codes[batch.data.offsets[:-1, None] + np.arange(width)]
            yield batch.holding(Table({"codes": codes.astype(np.int32)}, files={}))

        return rows | MakeRecords(lambda: make, task="initials", tokenizer={"vocab_size": 0x110000})


def test_a_new_task_is_one_class_and_one_line(build, command, monkeypatch):
    monkeypatch.setitem(TASKS, "initials", Initials)
    folder = build("initials", "--width", 3, vocab=None).dataset()
    expected = [[*map(ord, text[:3])] for text in SAMPLE_TEXTS]
    data = corpusmill.open(folder)
    for batches in data.to_numpy(shuffle=False), data.to_tf(shuffle=False):
        assert column(batches, "codes").tolist() == expected
    assert " ".join(map(str, expected[0])) in command("inspect", folder).stdout
    assert (command("verify", folder).status, command("report", folder).status) == (0, 0)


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
