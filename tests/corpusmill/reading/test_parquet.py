import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpusmill.errors import InputError
from corpusmill.listing import plan_input
from corpusmill.reading.fields import Wanted
from corpusmill.reading.formats.parquet import Parquet
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import ArticleReader
from tests.corpora import made_up_articles, write


def parquet(columns, **options):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, **options)
    return buffer.getvalue()


def test_columns_structs_and_lists_are_read_like_json(read):
    columns = {"Title": ["甲", None, None], "parts": [[{"body": "乙"}], [{"body": "丙"}], []]}
    reading = read("a.parquet", parquet(columns), text_field="title,parts.body")
    assert (reading.clean_texts(), reading.counts["articles_empty"]) == (["甲\n乙", "丙"], 1)


@pytest.mark.parametrize("kind", [pa.string(), pa.binary()])
def test_a_bad_row_is_rejected_with_its_number(read, kind):
    column = pa.array([b"a", b"b", b"\xff", b"c", b"x" * 200]).view(kind)
    reading = read("a.parquet", parquet({"text": column}, row_group_size=2), max_article_mb=0.0001)
    assert (reading.texts, reading.reasons) == (["a", "b", "c"], [(3, "encoding"), (5, "too_long")])


def test_a_large_file_is_shared_out_by_row_group(read_plan, tmp_path):
    texts = made_up_articles(8000)
    path = write(
        tmp_path / "a.parquet", parquet({"text": texts}, row_group_size=500, compression="none")
    )
    plan = plan_input([str(path)], ArticleReader(InputOptions()), num_shards=5)
    assert (plan.unit_count, read_plan(plan).clean_texts()) == (5, texts)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (parquet({"id": [1], "body": ["甲"]}), r'no column "text" \(found: id, body\)'),
        (parquet({"text": ["甲"]})[:-9], r"a\.parquet: not a whole"),
    ],
    ids=["column", "cut"],
)
def test_an_unusable_file_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read("a.parquet", content)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_dictionary_that_repeats_a_long_text_is_expanded_a_little_at_a_time(tmp_path, is_nested):
    column = pa.DictionaryArray.from_arrays([1] + [0] * 299, ["长" * 300_000, "短"])
    column = pa.ListArray.from_arrays(range(301), column) if is_nested else column
    path = write(tmp_path / "a.parquet", parquet({"text": column}, store_schema=False))
    assert path.stat().st_size < 100_000
    reader = ArticleReader(InputOptions())
    (part,) = plan_input([str(path)], reader).units[0].slices
    with reader.open(part) as source:
        found = Parquet("parquet").record_batches(source, Wanted(["text"]))
        sizes = [(len(each), each.nbytes) for _, each in found]
    assert sum(rows for rows, _ in sizes) == 300
    assert max(size for _, size in sizes) < 40_000_000
