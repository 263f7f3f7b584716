"""A processor's vector instructions, for kernels that take 64 characters or bytes at a step.

Each function here says in Python what it does. In a kernel, LLVM's portable form of that stands in
for it, which gives the same result on any processor. None checks its indexes.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpusmill.kernel import instruction

LANES = 64


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, points_to: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), points_to.as_pointer())


def _load(ir: Any, context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.load(_address(context, builder, kind, array, at, vector), align=1)


def _within(
    ir: Any, context: Any, builder: Any, kinds: Any, values: Any, *, in_bytes: bool = False
) -> Any:
    array, at, low, high = values
    lanes = _load(ir, context, builder, kinds[0], array, at)

    def in_each_lane(number: Any) -> Any:
        narrow, first = builder.trunc(number, lanes.type.element), ir.IntType(32)(0)
        one = builder.insert_element(lanes.type(None), narrow, first)
        return builder.shuffle_vector(one, one, ir.VectorType(first.type, LANES)(None))

    if in_bytes:
        most = lanes.type([0xFF] * LANES)
        lanes = builder.select(builder.icmp_unsigned("<", lanes, most), lanes, most)
        lanes = builder.trunc(lanes, ir.VectorType(ir.IntType(8), LANES))
        # LLVM would go back to comparing the wide values. It cannot tell that this adds zero.
        lanes = builder.add(lanes, in_each_lane(builder.lshr(at, at.type(63))))
    above = builder.sub(lanes, in_each_lane(low))
    are_in = builder.icmp_unsigned("<=", above, in_each_lane(builder.sub(high, low)))
    return builder.bitcast(are_in, ir.IntType(LANES))


@instruction(_within)
def within(values: NDArray[Any], at: int, low: int, high: int) -> int:
    """A bit for each of the 64 values from `at` on that is from `low` to `high`.

    >>> within(np.arange(100, dtype=np.uint8), 10, 11, 13)
    14
    """
    lanes = values[at : at + LANES]
    return int(np.packbits((low <= lanes) & (lanes <= high), bitorder="little").view("<i8")[0])


@instruction(partial(_within, in_bytes=True))
def within_byte(values: NDArray[Any], at: int, low: int, high: int) -> int:
    """The same, where any value above 255 counts as 255. Several cost little more than one."""
    return within(np.minimum(values[at : at + LANES], 0xFF), 0, low, high)


def _copy(ir: Any, context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    source, at, target, to = values
    lanes = _load(ir, context, builder, kinds[0], source, at)
    wanted = ir.VectorType(context.get_data_type(kinds[2].dtype), LANES)
    resize = builder.zext if wanted.element.width > lanes.type.element.width else builder.trunc
    builder.store(
        resize(lanes, wanted), _address(context, builder, kinds[2], target, to, wanted), 1
    )


@instruction(_copy)
def copy_lanes(source: NDArray[Any], at: int, target: NDArray[Any], to: int) -> None:
    """Copies 64 values to an array of wider or narrower ones."""
    target[to : to + LANES] = source[at : at + LANES]


def _lowest_bit(ir: Any, _: Any, builder: Any, __: Any, values: Any) -> Any:
    return builder.cttz(values[0], ir.IntType(1)(0))


@instruction(_lowest_bit)
def lowest_bit(bits: int) -> int:
    """
    >>> lowest_bit(12), lowest_bit(0)
    (2, 64)
    """
    return int(bits & -bits).bit_length() - 1 if bits else LANES


def _bit_length(ir: Any, _: Any, builder: Any, __: Any, values: Any) -> Any:
    return builder.sub(values[0].type(LANES), builder.ctlz(values[0], ir.IntType(1)(0)))


@instruction(_bit_length)
def bit_length(bits: int) -> int:
    return (int(bits) % (1 << LANES)).bit_length()


@instruction(lambda ir, _, builder, __, values: builder.ctpop(values[0]))
def bit_count(bits: int) -> int:
    return (int(bits) % (1 << LANES)).bit_count()


def _store(ir: Any, context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    array, at, number = values
    builder.store(number, _address(context, builder, kinds[0], array, at, number.type), 1)


@instruction(_store)
def put_eight(target: NDArray[Any], at: int, number: int) -> None:
    """Writes a number's eight bytes, the lowest first, from the element `at` on."""
    target[at:].view(np.uint8)[:8] = np.array([number], "<i8").view(np.uint8)


def _fetch(ir: Any, context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    return builder.load(
        _address(context, builder, kinds[0], values[0], values[1], ir.IntType(64)), align=1
    )


@instruction(_fetch)
def get_eight(source: NDArray[Any], at: int) -> int:
    """Reads them back."""
    return int(source[at:].view(np.uint8)[:8].view("<i8")[0])


def _prefetch(ir: Any, context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    address, number = (
        _address(context, builder, kinds[0], values[0], values[1], ir.IntType(8)),
        ir.IntType(32),
    )
    signature = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
    for_reading, into_second_level, of_data = number(0), number(2), number(1)
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
    builder.call(function, [address, for_reading, into_second_level, of_data])


@instruction(_prefetch)
def prefetch(values: NDArray[Any], at: int) -> None:
    """Has the processor begin to fetch an element that will soon be read."""
