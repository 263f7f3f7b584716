"""Our own writer of integers, as pyarrow's reader sees it."""

import io

import numpy as np
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.arrays import Ragged
from corpusmill.shards.parquet.integer_writer import IntegerWriter
from corpusmill.shards.tfrecord.examples import encode_examples, example_sizes


@st.composite
def matrices(draw, rows):
    """Values of any number of bits, in any number of blocks, with or without constant stretches."""
    rng, bits = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(0, 32))
    width = draw(st.sampled_from([1, 2, 127, 128, 129, 1024, 1025, 2500]))
    values = rng.integers(1 << bits, size=(rows, width)) - (1 << bits) // 2
    values[:, draw(st.integers(0, 2500)) :] = draw(st.sampled_from([0, -100, -(1 << 31)]))
    return values.astype(np.int32)


@given(st.integers(1, 4).flatmap(matrices), st.integers(1, 17), st.sampled_from(["none", "gzip"]))
def test_pyarrow_reads_what_was_written(values, groups, compression):
    writer, columns = IntegerWriter(compression), {"列表": values, "number": values[:, 0]}
    widths = 1 + np.arange(len(values)) * 7
    uneven = {"uneven": Ragged.of(values).take(np.arange(len(values)), widths)}
    data = b"".join(writer.row_group(columns | uneven) for _ in range(groups)) + writer.footer()
    file = pyarrow.parquet.ParquetFile(io.BytesIO(data), page_checksum_verification=True)
    assert (file.num_row_groups, file.metadata.num_rows) == (groups, groups * len(values))
    expected = {name: rows.tolist() for name, rows in columns.items()}
    expected["uneven"] = [row[:width] for row, width in zip(expected["列表"], widths, strict=True)]
    assert file.read().to_pydict() == {name: rows * groups for name, rows in expected.items()}


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
@given(values=st.integers(0, 3).flatmap(matrices))
def test_a_records_size_as_an_example_is_known_without_encoding_it(values, dtype):
    features = {"token_ids": values, "y": values[:, :1].astype(dtype)}
    assert example_sizes(features).tolist() == [*map(len, encode_examples(features))]
