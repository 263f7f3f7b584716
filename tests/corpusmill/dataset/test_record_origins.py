import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.arrays import Ragged, offsets_of
from corpusmill.dataset.origins import encode_block, read_blocks

origins = st.tuples(st.integers(0, 99_999), st.integers(0, 1 << 21), st.integers(1, 1 << 40))
nearby = st.tuples(st.just(3), st.integers(0, 1), st.integers(1, 40))
blocks = st.lists(st.lists(origins | nearby, max_size=4), min_size=1, max_size=5)


def ragged(records):
    values = np.array([row for record in records for row in record], np.int64).reshape(-1, 3)
    return Ragged(values, offsets_of([*map(len, records)]))


@given(st.lists(st.tuples(st.integers(0, 1), blocks), max_size=5), st.integers(0, 12))
def test_a_shards_origins_come_back_from_any_record(tmp_path, written, skip):
    path = tmp_path / "a"
    path.write_bytes(b"".join(encode_block(shard, ragged(each)) for shard, each in written))
    found = [
        [*map(tuple, block.between(n, n + 1).values.tolist())]
        for block in read_blocks(path, 1, skip)
        for n in range(len(block))
    ]
    assert found == [record for shard, each in written if shard == 1 for record in each][skip:]


def test_in_input_order_an_article_takes_a_byte():
    records = [[(7, 2, line), (7, 2, line + 1)] for line in range(1, 2000, 2)]
    assert len(encode_block(0, ragged(records))) < 2020
