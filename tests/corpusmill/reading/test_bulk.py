"""The kernel that reads JSON lines must give exactly what the parser gives one by one."""

import json
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpusmill.arrays import codes_of
from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.errors import InputError
from corpusmill.listing import plan_input
from corpusmill.reading import chunks, room, source, units
from corpusmill.reading.formats.json_text import plain_texts
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import ArticleReader, Reader
from corpusmill.reading.units import read_unit
from tests.corpora import SAMPLE, SAMPLE_TEXTS, json_lines, mixed_text, write


@dataclass(frozen=True)
class OneByOne(ArticleReader):
    read_in_bulk, read_small_files = Reader.read_in_bulk, Reader.read_small_files


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | mixed_text,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["text", "a"]), inner)
    ),
    max_leaves=4,
)
objects = st.builds(
    lambda before, text, after, ascii, separators: json.dumps(
        before | {"text": text} | after, ensure_ascii=ascii, separators=separators
    ).encode(),
    st.dictionaries(st.sampled_from(["id", "Text", "tex"]), values, max_size=2),
    mixed_text | mixed_text.map(lambda text: f"{'plain ' * 12}{text}" * 2) | values,
    st.dictionaries(st.sampled_from(["z", "texts"]), values, max_size=1),
    st.booleans(),
    st.sampled_from([(",", ":"), (" ,\t", " : ")]),
)
DAMAGE = [bytes([byte]) for byte in b'"\\,:{}[]0-.eu \t\x00\x80\xc0\xe4\xf4\xff'] + [
    *[b"", b"\\ud83d", b"\\ude00", b"\\u4E2d", b"\xed\xa0\x80", b"\xe0\x80\x80", b"\xc1\x81"],
    *[b"\xf4\x90\x80\x80", b"\xef\xbb\xbf", b'"text":"x",', b"tru"],
]
damaged = st.builds(
    lambda line, at, size, new: line[: at % len(line)] + new + line[at % len(line) + size :],
    objects,
    st.integers(0, 999),
    st.integers(0, 2),
    st.sampled_from(DAMAGE),
)


def plain(data):
    codes, offsets, _, others, _ = plain_texts(
        np.frombuffer(data, np.uint8), codes_of("text"), 9999
    )
    return Articles(codes, offsets).texts(), len(others)


@settings(max_examples=1500)
@given(objects | damaged)
def test_a_line_that_it_takes_is_valid_and_has_that_text(line):
    texts, others = plain(line + b"\n")
    assert len(texts) + others == 1
    if texts:
        assert texts == [json.loads(line.decode())["text"]]
        assert texts[0].strip()


def test_it_takes_ordinary_lines_and_no_blank_text():
    nested = (
        b'{"m": {"a": [1, -2.5, true, null, {}], "text": []}, "text": "\\ud83d\\ude00\xc3\xa9"}\n'
    )
    assert plain(SAMPLE.read_bytes() + nested) == ([*SAMPLE_TEXTS, "😀é"], 0)
    spaces = [chr(code) for code in range(0x110000) if chr(code).isspace()]
    assert plain(json_lines(spaces).encode()) == ([], len(spaces))


@given(
    st.lists(
        st.lists(objects | objects | damaged | st.just(b""), max_size=6), min_size=1, max_size=4
    ),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.sampled_from([7, 100, 1 << 18]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([(), ("id", "z.a")]),
)
def test_batches_origins_rejects_and_counts_are_the_same(
    tmp_path_factory, files, end, chunk, keep_empty, is_large, fields
):
    folder = tmp_path_factory.mktemp("in")
    for number, lines in enumerate(files):
        write(folder / str(number), end.join(lines))

    def read(kind):
        reader = kind(
            InputOptions(max_article_mb=0.0002), keep_empty, is_large, other_fields=fields
        )
        plan = plan_input([str(folder)], reader)
        try:
            found = [*read_unit(plan.units[0], plan.reader, Batch(None))]
        except InputError as error:
            return str(error)
        counts = sum((batch.ledger.counts for batch in found), Counter())
        origins = [repr(batch.data.origins) for batch in found]
        return [(batch.data.texts(), batch.ledger.rejects) for batch in found], origins, counts

    with pytest.MonkeyPatch.context() as patch:
        for module in chunks, room, source:
            patch.setattr(module, "CHUNK_BYTES", chunk)
        patch.setattr(units, "_BATCH_CHARACTERS", 30)
        patch.setattr(units, "_BATCH_ARTICLES", 3)
        assert read(ArticleReader) == read(OneByOne)


def test_small_plain_files_are_read_small_files_unless_one_has_changed(tmp_path):
    for number, text in enumerate(SAMPLE_TEXTS):
        write(tmp_path / f"{number:02}", json_lines([text]).rstrip())
    plan = plan_input([str(tmp_path)], ArticleReader(InputOptions()))
    assert plan.reader.read_small_files(plan.units[0].slices, 0).texts() == SAMPLE_TEXTS
    write(tmp_path / "03", json_lines(["短"]))
    with pytest.raises(InputError, match="03: its size changed"):
        [*read_unit(plan.units[0], plan.reader, Batch(None))]
