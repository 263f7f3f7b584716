"""`tf.train.Example` messages of int64 lists, written and read a batch at a time.

Each feature is five nested length-prefixed fields, shown here with their tags:

    0A features { 0A entry { 0A name, 12 feature { 1A int64_list { 0A packed varints } } } ... }

A float32 feature is written as `12 float_list`, and is not read back.
Features are sorted by name, so the bytes equal protobuf's deterministic serialization.
"""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.arrays import BoolArray, ByteArray, IdArray, IntArray, Ragged, offsets_of
from corpusmill.kernel import kernel
from corpusmill.varints import MOST_BYTES, SPARE_BYTES, put_lists, put_varint, varint_size

_MAX_FIELD_HEADER = 6


def _names(features: Iterable[str]) -> tuple[ByteArray, IntArray]:
    """The sorted names end to end, and their offsets."""
    names = [name.encode() for name in sorted(features)]
    return np.frombuffer(bytearray().join(names), np.uint8), offsets_of([*map(len, names)])


def encode_examples(features: Mapping[str, NDArray[Any] | Ragged]) -> list[bytes]:
    """One serialized Example for each row.

    >>> [example.hex(" ") for example in encode_examples({"x": np.array([[1, 300]], np.int32)})]
    ['0a 0e 0a 0c 0a 01 78 12 07 1a 05 0a 03 01 ac 02']
    """
    lists = [Ragged.of(features[name]) for name in sorted(features)]
    is_float = np.array([each.values.dtype == np.float32 for each in lists])
    # What is not used is never touched.
    packed = np.empty(MOST_BYTES * sum(len(each.values) for each in lists) + SPARE_BYTES, np.uint8)
    bounds, size = np.empty((len(lists), len(lists[0].offsets)), np.int64), 0
    for number, each in enumerate(lists):
        if is_float[number]:
            packed[size : size + each.values.nbytes] = each.values.astype("<f4").view(np.uint8)
            bounds[number] = size + 4 * each.offsets
        else:
            bounds[number] = put_lists(
                packed, size, np.ascontiguousarray(each.values, np.int32), each.offsets
            )
        size = int(bounds[number, -1])
    names, name_offsets = _names(features)
    headers = (1 + 5 * len(lists)) * _MAX_FIELD_HEADER + len(names)
    out, offsets = np.empty(size + len(lists[0]) * headers, np.uint8), np.empty_like(bounds[0])
    _assemble(packed, bounds, is_float, names, name_offsets, out, offsets)
    del packed
    data = out.data
    return [data[start:end].tobytes() for start, end in pairwise(offsets.tolist())]


def example_sizes(matrices: Mapping[str, NDArray[Any]]) -> IntArray:
    """The lengths of what `encode_examples` would give, for features that have a width.

    >>> example_sizes({"x": np.array([[1, 300]], np.int32)})
    array([16])
    """
    entries = np.zeros(len(next(iter(matrices.values()))), np.int64)
    for name, rows in matrices.items():
        is_float = rows.dtype == np.float32
        _add_entries(entries, np.ascontiguousarray(rows, np.int32), is_float, len(name.encode()))
    return _field_sizes(entries)


def decode_lists(
    examples: list[bytes], widths: Mapping[str, int | None]
) -> tuple[dict[str, Ragged], BoolArray]:
    """Each feature's values, and which examples have them all. A width of None is any width."""
    data = np.frombuffer(bytearray().join(examples), np.uint8)
    offsets = offsets_of([len(example) for example in examples])
    spans, valid = _find_lists(data, offsets, *_names(widths))
    features = {}
    for name, its_spans in zip(sorted(widths), spans, strict=True):
        width = widths[name]
        features[name] = Ragged(
            *_read_lists(data, its_spans, -1 if width is None else width, valid)
        )
    return features, valid


@kernel
def _field_size(payload_size: int) -> int:
    return 1 + varint_size(payload_size) + payload_size


@kernel
def _packed_size(values: IdArray) -> int:
    size = 0
    for index in range(len(values)):
        size += varint_size(values[index])
    return size


@kernel
def _put_header(out: ByteArray, at: int, tag: int, payload_size: int) -> int:
    out[at] = tag
    return put_varint(out, at + 1, payload_size)


@kernel
def _entry_size(name_size: int, packed_size: int) -> int:
    return _field_size(name_size) + _field_size(_field_size(_field_size(packed_size)))


@kernel
def _add_entries(sizes: IntArray, rows: IdArray, is_float: bool, name_size: int) -> None:
    for row in range(len(rows)):
        packed_size = 4 * rows.shape[1] if is_float else _packed_size(rows[row])
        sizes[row] += _field_size(_entry_size(name_size, packed_size))


@kernel
def _field_sizes(payload_sizes: IntArray) -> IntArray:
    return np.array([_field_size(size) for size in payload_sizes], np.int64)


@kernel
def _put_bytes(out: ByteArray, at: int, data: ByteArray, start: int, end: int) -> int:
    for step in range(end - start):
        out[np.uint64(at + step)] = data[np.uint64(start + step)]
    return at + end - start


@kernel
def _assemble(
    packed: ByteArray,
    bounds: IntArray,
    is_float: BoolArray,
    names: ByteArray,
    name_offsets: IntArray,
    out: ByteArray,
    offsets: IntArray,
) -> None:
    """`bounds` has, for each feature, the offsets of its rows in `packed`."""
    offsets[0] = at = 0
    for row in range(len(offsets) - 1):
        total = 0
        for feature in range(len(bounds)):
            size = bounds[feature, row + 1] - bounds[feature, row]
            name_size = name_offsets[feature + 1] - name_offsets[feature]
            total += _field_size(_entry_size(name_size, size))
        at = _put_header(out, at, 0x0A, total)
        for feature in range(len(bounds)):
            start, end = bounds[feature, row], bounds[feature, row + 1]
            name, name_end, size = name_offsets[feature], name_offsets[feature + 1], end - start
            at = _put_header(out, at, 0x0A, _entry_size(name_end - name, size))
            at = _put_header(out, at, 0x0A, name_end - name)
            at = _put_bytes(out, at, names, name, name_end)
            at = _put_header(out, at, 0x12, _field_size(_field_size(size)))
            at = _put_header(out, at, 0x12 if is_float[feature] else 0x1A, _field_size(size))
            at = _put_header(out, at, 0x0A, size)
            at = _put_bytes(out, at, packed, start, end)
        offsets[row + 1] = at


@kernel
def _get_varint(data: ByteArray, at: int, end: int) -> tuple[int, int]:
    """The value and the position after it. Past `end`, that position is `end + 1`."""
    value = shift = 0
    while at < end and shift < 64:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at
    return 0, end + 1


@kernel
def _get_header(data: ByteArray, at: int, end: int, tag: int) -> tuple[int, int]:
    """Where a field's payload starts and ends. If it is not there, both are `end + 1`."""
    if at < end and data[at] == tag:
        size, at = _get_varint(data, at + 1, end)
        if 0 <= size <= end - at:
            return at, at + size
    return end + 1, end + 1


@kernel
def _feature_named(name: ByteArray, names: ByteArray, name_offsets: IntArray) -> int:
    for feature in range(len(name_offsets) - 1):
        if np.array_equal(name, names[name_offsets[feature] : name_offsets[feature + 1]]):
            return feature
    return -1


@kernel
def _find_lists(
    data: ByteArray, offsets: IntArray, names: ByteArray, name_offsets: IntArray
) -> tuple[IntArray, BoolArray]:
    """The start and end of the packed values, by feature and row, and the rows that have all.

    Features may come in any order, as other writers put them. Unknown ones are passed over.
    """
    spans = np.zeros((len(name_offsets) - 1, len(offsets) - 1, 2), np.int64)
    valid = np.empty(len(offsets) - 1, np.bool_)
    for row in range(len(valid)):
        end = offsets[row + 1]
        at, _ = _get_header(data, offsets[row], end, 0x0A)
        while at < end:
            entry, at = _get_header(data, at, end, 0x0A)
            name_start, start = _get_header(data, entry, at, 0x0A)
            feature = _feature_named(data[name_start:start], names, name_offsets)
            for tag in (0x12, 0x1A, 0x0A):
                start, stop = _get_header(data, start, at, tag)
            if feature >= 0 and stop == at <= end:
                spans[feature, row] = start, stop
        valid[row] = at == end and spans[:, row, 1].all()
    return spans, valid


@kernel
def _read_lists(
    data: ByteArray, spans: IntArray, width: int, valid: BoolArray
) -> tuple[IntArray, IntArray]:
    """One feature's values and offsets. A row that is not `width` long is marked as not valid."""
    offsets = np.zeros(len(spans) + 1, np.int64)
    for row in range(len(spans)):
        length = width if width >= 0 else (data[spans[row, 0] : spans[row, 1]] < 0x80).sum()
        offsets[row + 1] = offsets[row] + length
    values = np.empty(offsets[-1], np.int64)
    for row in range(len(spans)):
        at, end = spans[row]
        for index in range(offsets[row], offsets[row + 1]):
            values[index], at = _get_varint(data, at, end)
        valid[row] &= at == end
    return values, offsets
