import pytest

from corpusmill.s3 import LARGEST_OBJECT_BYTES, MOST_PARTS, PART_BYTES, parts_to_copy

SEGMENT = PART_BYTES * MOST_PARTS


@pytest.mark.parametrize("in_segments", [False, True])
@pytest.mark.parametrize(
    "size", [10**9, SEGMENT, SEGMENT + 1, 3 * SEGMENT, 10**12, LARGEST_OBJECT_BYTES]
)
def test_any_file_up_to_the_largest_is_copied_in_parts_that_every_service_takes(size, in_segments):
    step = SEGMENT if in_segments else size
    sizes = {str(start): min(step, size - start) for start in range(0, size, step)}
    parts = parts_to_copy(sizes)
    *lengths, last = (part.stop - part.start for part in parts)
    (length,) = set(lengths)
    assert len(parts) <= 10_000
    assert 5 << 20 <= length <= 5 << 30
    assert 0 < last <= length
    assert [int(part.key) + part.start for part in parts] == [*range(0, size, length)]
    assert sum(lengths) + last == size
