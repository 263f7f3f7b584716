import gzip
import io
import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.errors import InputError, UsageError
from corpusmill.listing import plan_input
from corpusmill.reading import chunks
from corpusmill.reading.files import InputFile
from corpusmill.reading.input_plan import Listing
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import ArticleReader
from tests.corpora import json_lines, made_up_articles, write

TEXTS = [text.replace("\n", "") for text in made_up_articles(14_000)]  # about 9 MB


def plan(path, num_shards=None, **options):
    return plan_input([str(path)], ArticleReader(InputOptions(**options)), num_shards=num_shards)


@given(st.text("ab\n", max_size=40), st.sets(st.integers(1, 40)), st.integers(1, 9))
def test_byte_ranges_share_out_whole_lines_exactly_once(monkeypatch, text, cuts, chunk_bytes):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    data = text.encode()
    bounds = [0, *sorted(cut for cut in cuts if cut < len(data)), len(data)]
    parts = [b"".join(chunks.range_chunks(io.BytesIO(data), *each)) for each in pairwise(bounds)]
    assert [line for part in parts for line in part.splitlines(True)] == data.splitlines(True)


@pytest.mark.parametrize(
    ("name", "save", "options", "is_split"),
    [
        ("a.jsonl", json_lines, {}, True),
        ("a.txt", lambda texts: "\r\n".join(texts).encode("gbk"), {"encoding": "gbk"}, True),
        ("a.txt", lambda texts: "\n".join(texts).encode("utf-16"), {"encoding": "utf-16"}, False),
        ("a.txt", "\n\n".join, {"text_unit": "paragraph"}, False),
        ("a.jsonl", lambda texts: json.dumps([{"text": t} for t in texts], indent=1), {}, False),
        ("a.gz", lambda texts: gzip.compress(json_lines(texts).encode(), 0), {}, False),
    ],
    ids=range(6),
)
def test_a_large_file_is_split_where_its_format_allows(
    read_plan, tmp_path, name, save, options, is_split
):
    result = plan(write(tmp_path / name, save(TEXTS)), **options)
    assert (result.unit_count > 1) == is_split
    assert read_plan(result).clean_texts() == TEXTS


def test_tiny_files_are_joined_and_read_once_in_order(read_plan, tmp_path):
    for number, text in enumerate(TEXTS[:2000]):
        write(tmp_path / f"{number:04}", json_lines([text]))
        if number % 500 == 0:
            write(tmp_path / f"{number:04}-empty", "")
    for num_shards in None, 7:
        result = plan(tmp_path, num_shards)
        assert result.unit_count == (num_shards or 1)
        assert read_plan(result).clean_texts() == TEXTS[:2000]


@given(st.lists(st.integers(0, 3_000_000), min_size=1, max_size=30), st.data())
def test_num_shards_gives_exactly_that_many_units_and_never_splits_a_small_file(
    monkeypatch, sizes, data
):
    files = [InputFile(f"/{number:02}", size, 0) for number, size in enumerate(sizes)]
    monkeypatch.setattr("corpusmill.listing.list_input", lambda *_: Listing(files, 0, {}))
    most = max(sum(map(bool, sizes)), 1)
    wanted = data.draw(st.integers(1, most))
    units = plan("files", wanted).units
    assert len(units) == wanted
    slices = [(part.file, part.start, part.end) for unit in units for part in unit.slices]
    assert slices == [(file, 0, file.size) for file in files]
    with pytest.raises(UsageError, match=f"at most {most} parts"):
        plan("files", most + 1)


def test_a_file_that_grows_during_the_run_fails_it(read_plan, tmp_path):
    result = plan(write(tmp_path / "a", json_lines(TEXTS[:2])))
    write(tmp_path / "a", json_lines(TEXTS[:3]))
    with pytest.raises(InputError, match="changed during the run"):
        read_plan(result)
