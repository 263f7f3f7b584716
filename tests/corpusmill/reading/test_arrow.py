import io

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.errors import InputError
from corpusmill.listing import plan_input
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import ArticleReader
from tests.corpora import json_lines, made_up_articles, mixed_text, write

TEXTS = made_up_articles(8000)
KINDS = pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())
both_layouts = pytest.mark.parametrize("new", [pa.ipc.new_stream, pa.ipc.new_file])


def arrow(columns, new=pa.ipc.new_stream, rows=500, **options):
    table, buffer = pa.table(columns), io.BytesIO()
    with new(buffer, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return buffer.getvalue()


@given(st.lists(mixed_text | st.none(), max_size=9), st.sampled_from(KINDS), st.integers(1, 4))
def test_any_column_of_strings_reads_as_json_lines_do(read, texts, kind, rows):
    found = read("a.arrow", arrow({"text": pa.array(texts, kind)}, rows=rows))
    expected = read("a.jsonl", json_lines(texts))
    assert found.clean_texts() == expected.clean_texts()
    assert found.counts["articles_empty"] == expected.counts["articles_empty"]


@both_layouts
def test_nested_and_compressed_columns_are_read(read, new):
    columns = {"id": [1, 2], "parts": [[{"body": "乙"}], [{"body": "丙"}]], "Title": ["甲", None]}
    content = arrow(columns, new, compression="zstd")
    assert read("a.feather", content, text_field="title,parts.body").texts == ["甲\n乙", "丙"]


@both_layouts
def test_a_large_file_is_shared_out_by_record_batch(read_plan, tmp_path, new):
    path = write(tmp_path / "a.arrow", arrow({"text": TEXTS}, new))
    plan = plan_input([str(path)], ArticleReader(InputOptions()), num_shards=5)
    assert (plan.unit_count, read_plan(plan).clean_texts()) == (5, TEXTS)


def test_a_bad_row_is_rejected_with_its_number(read):
    column = pa.array([b"a", b"b", b"\xff", b"c", b"x" * 200]).view(pa.string())
    reading = read("a.arrow", arrow({"text": column}, rows=2), max_article_mb=0.0001)
    assert (reading.texts, reading.reasons) == (["a", "b", "c"], [(3, "encoding"), (5, "too_long")])


@both_layouts
def test_a_file_that_is_cut_anywhere_is_refused(read, new):
    content = arrow({"text": ["甲", "乙", "丙"]}, new, rows=1)
    for size in range(1, len(content), 7):
        with pytest.raises(InputError, match=r"a\.arrow: not a whole"):
            read("a.arrow", content[:size])


def test_two_streams_in_one_file_are_not_taken_for_the_first(read):
    with pytest.raises(InputError, match="more follows"):
        read("a.arrow", arrow({"text": ["甲"]}) * 2)


def test_a_missing_column_is_named(read):
    with pytest.raises(InputError, match=r'no column "text" \(found: body\)'):
        read("a.arrow", arrow({"body": ["甲"]}))
