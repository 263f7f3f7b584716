"""The readers of dialogues, labelled rows and lines bring along the fields that are asked for."""

import json
import pickle
from dataclasses import replace

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest

from corpusmill.batch import Batch
from corpusmill.errors import InputError
from corpusmill.listing import plan_input
from corpusmill.reading.options import InputOptions
from corpusmill.reading.screening import check_sample
from corpusmill.reading.units import read_unit
from corpusmill.tasks.classify.reader import LabelledReader
from corpusmill.tasks.dialogue.reader import DialogueReader
from corpusmill.tasks.windows.reader import LineReader
from tests.corpora import as_json_lines, write

DIALOGUES = DialogueReader(InputOptions(text_field="messages"), max_rounds=9)
LABELLED = LabelledReader(InputOptions(), "label", None, True, {})
LINES = LineReader(InputOptions())
ROWS = [
    {"text": "甲", "messages": ["甲"], "label": 1, "meta": {"lang": "zh"}},
    {"text": "", "messages": [], "label": 0, "meta": {"lang": "en"}},
    {"text": "乙", "messages": ["乙"], "label": 0, "meta": None},
]
TABLE = """text\tmessages\tlabel\tmeta
甲\t["甲"]\t1\t{"lang": "zh"}
\t[]\t0\t{"lang": "en"}
乙\t["乙"]\t0\t
"""
SAVE = {
    "a.jsonl": lambda path: write(path, as_json_lines(ROWS)),
    "a.json": lambda path: write(path, json.dumps(ROWS, indent=1)),
    "a.tsv": lambda path: write(path, TABLE),
    "a.parquet": lambda path: pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), path),
    "a.arrow": lambda path: pyarrow.feather.write_feather(pyarrow.Table.from_pylist(ROWS), path),
}
every_reader = pytest.mark.parametrize(
    "reader", [DIALOGUES, LABELLED, LINES], ids=["dialogue", "classify", "windows"]
)
with_no_fields = pytest.mark.parametrize(
    ("reader", "name", "content"),
    [
        (DIALOGUES, "a.jsonl", '["甲"]\n'),
        (LABELLED, "a.pkl", pickle.dumps(["甲"])),
        (LINES, "a.txt", "甲\n"),
    ],
    ids=["list", "pickle", "text"],
)


def plan(path, reader, *fields):
    return plan_input([str(path)], replace(reader, other_fields=fields))


def found(path, reader, *fields):
    """Each row's text, and its value of each field."""
    planned = plan(path, reader, *fields)
    (batch,) = read_unit(planned.units[0], planned.reader, Batch(None))
    texts = ["".join(row.texts).strip() for row in batch.data.rows]
    return [*zip(texts, *(batch.data.origins.fields[name] for name in fields), strict=True)]


@every_reader
@pytest.mark.parametrize("name", SAVE)
def test_each_row_has_its_fields_or_none(tmp_path, reader, name):
    SAVE[name](path := tmp_path / name)
    assert found(path, reader) == [("甲",), ("乙",)]
    assert found(path, reader, "meta.lang", "url") == [("甲", "zh", None), ("乙", None, None)]


def test_a_table_with_a_round_in_each_cell_has_its_other_cells(tmp_path):
    path = write(tmp_path / "a.csv", "q,a,score\n甲,乙,3\n")
    reader = DialogueReader(InputOptions(text_field="q,a"), max_rounds=9)
    assert found(path, reader, "score") == [("甲乙", "3")]


@with_no_fields
def test_a_row_with_no_fields_has_only_those_of_its_folders(tmp_path, reader, name, content):
    path = write(tmp_path / "lang=zh" / name, content)
    assert found(path, reader, "lang", "0") == [("甲", "zh", None)]


@with_no_fields
def test_input_with_no_fields_is_refused_before_the_build(tmp_path, reader, name, content):
    with pytest.raises(InputError, match=r'no row has the field "lang" \(found: nothing\)'):
        check_sample(plan(write(tmp_path / name, content), reader, "lang"), 0.01)


@every_reader
@pytest.mark.parametrize("name", ["a.jsonl", "a.tsv", "a.parquet"])
def test_a_misspelt_field_is_refused_before_the_build(tmp_path, reader, name):
    SAVE[name](path := tmp_path / name)
    check_sample(plan(path, reader, "meta.lang"), 0.01)
    with pytest.raises(InputError, match=r'no row has the field "mate.lang" \(found: text, mess'):
        check_sample(plan(path, reader, "mate.lang"), 0.01)


def test_another_field_does_not_stand_in_for_a_missing_column_of_dialogues(tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"lang": ["zh"]}), path := tmp_path / "a.parquet")
    with pytest.raises(InputError, match='no column "messages"'):
        found(path, DIALOGUES, "lang")
