"""Every format tells each article's line, and brings along the other fields that are asked for."""

import json

import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest

from corpusmill.batch import Batch
from corpusmill.listing import plan_input
from corpusmill.reading import input_plan as planning
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import ArticleReader
from corpusmill.reading.units import read_unit
from tests.corpora import as_json_lines, wet_record, write

ROWS = [
    {"text": "甲", "m": {"id": "a"}},
    {"text": " ", "m": {"id": "b"}},
    {"text": "乙", "m": None},
]
DOC = '<doc {}url="?a=1" title="a "b"">\n\n{}\n</doc>\n'


def found(path, *fields, num_shards=None, **options):
    """Each article's text, line from the file's top, and fields."""
    reader = ArticleReader(InputOptions(**options), other_fields=fields)
    for unit in plan_input([str(path)], reader, num_shards=num_shards).units:
        for batch in read_unit(unit, reader, Batch(None)):
            origins = batch.data.origins
            above = {n: part.count_lines_above() for n, part in batch.files.items()}
            lines = [above[n] + line for n, line in zip(origins.files, origins.lines, strict=True)]
            yield from zip(batch.data.texts(), lines, *origins.fields.values(), strict=True)


@pytest.mark.parametrize(
    ("name", "content", "options", "field", "lines", "values"),
    [
        ("a.jsonl", "\r\n" + as_json_lines(ROWS), {}, "M.id", [2, 4], ["a", None]),
        ("a.json", json.dumps(ROWS, indent=1), {}, "m.id", [2, 14], ["a", None]),
        ("a.csv", 'title\nID;Text\na;甲\n"\n";\n;乙', {}, "id", [3, 6], ["a", ""]),
        ("a.txt", "甲\n\n乙", {}, "id", [1, 3], [None, None]),
        ("a.txt", "\n甲\n\n\n乙", {"text_unit": "paragraph"}, "id", [2, 5], [None, None]),
        (
            "a",
            DOC.format('id="7" ', "甲") + DOC.format("", "乙"),
            {"format": "wikiextractor"},
            "id",
            [1, 5],
            ["7", None],
        ),
        ("a.wet", b"".join(map(wet_record, "甲 乙")), {}, "warc-type", [1, 3], ["conversion"] * 2),
        ("a.parquet", pyarrow.parquet.write_table, {}, "m.id", [1, 3], ["a", None]),
        ("a.arrow", pyarrow.feather.write_feather, {}, "m.id", [1, 3], ["a", None]),
    ],
    ids=["jsonl", "json", "csv", "lines", "paragraphs", "wikiextractor", "wet", "parquet", "arrow"],
)
def test_lines_and_fields(tmp_path, name, content, options, field, lines, values):
    path = tmp_path / name
    content(pyarrow.Table.from_pylist(ROWS), path) if callable(content) else write(path, content)
    assert [*found(path, **options)] == [*zip("甲乙", lines, strict=True)]
    assert [*found(path, field, **options)] == [*zip("甲乙", lines, values, strict=True)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.arrow"])
def test_lines_count_from_the_top_of_a_file_that_is_cut(tmp_path, monkeypatch, name):
    monkeypatch.setattr(planning, "SMALL_FILE_BYTES", 1)
    rows, path = [{"text": f"第{n}行"} for n in range(1, 5001)], tmp_path / name
    write(tmp_path / "a.jsonl", as_json_lines(rows))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet", 500)
    pyarrow.feather.write_feather(
        pyarrow.Table.from_pylist(rows), tmp_path / "a.arrow", chunksize=500
    )
    assert [*found(path, num_shards=3)] == [(f"第{n}行", n) for n in range(1, 5001)]


def test_a_32_bit_float_is_the_number_that_was_written(tmp_path):
    scores = pyarrow.array([0.9], pyarrow.float32())
    meta = pyarrow.StructArray.from_arrays([scores], ["score"])
    table = pyarrow.table({"text": ["甲"], "score": scores, "meta": meta})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    ((_, _, *values),) = found(tmp_path / "a.parquet", "score", "meta.score")
    assert values == [0.9, 0.9]
