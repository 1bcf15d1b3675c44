"""Moving lanes to and from arrays, and making arrays that suit them.

The arrays are float32, int32 or uint8, with a contiguous last axis and any other strides.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike

from kcfcli.core.lanes.vector import (
    FLOATS,
    I32,
    INTS,
    LANES,
    VECTOR,
    as_lanes,
    call_llvm,
    primitive,
    shuffle,
)

_CACHE_LINE = 64
_BYTE = ir.IntType(8)
_BYTES = ir.VectorType(_BYTE, LANES)
KINDS = {types.float32: FLOATS, types.int32: INTS, types.uint8: INTS}


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return zeros that start on a cache line, so that no whole load straddles two."""
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def padded_width(width: int) -> int:
    """Return the length of a row of whole loads with at least LANES of margin on each side."""
    # An odd number of loads keeps the rows of one column out of each other's cache sets.
    return ((-(-width // LANES) + 2) | 1) * LANES


def padded(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return zeros whose rows are aligned and have the margins of `padded_width`."""
    *leading, width = shape
    return aligned_zeros((*leading, padded_width(width)), dtype)[..., LANES : LANES + width]


def locate(context: Any, builder: Any, given: Any, values: Any) -> tuple[Any, Any, list[Any]]:
    """Return the address that the scalar indices give, the lanes' byte offsets and the rest."""
    array_type, argument_types = given
    array = context.make_array(array_type)(context, builder, values[0])
    strides = cgutils.unpack_tuple(builder, array.strides)
    strides[-1] = strides[-1].type(array_type.dtype.bitwidth // 8)
    arguments = list(zip(cgutils.unpack_tuple(builder, values[1]), argument_types, strict=True))
    address, offsets = builder.bitcast(array.data, _BYTE.as_pointer()), VECTOR[INTS](None)
    for (index, index_type), stride in zip(arguments, strides, strict=False):
        if index_type == INTS:
            stride = as_lanes(context, builder, stride, types.intp, INTS)
            offsets = builder.add(offsets, builder.mul(index, stride))
        else:
            index = context.cast(builder, index, index_type, types.intp)
            address = builder.gep(address, [builder.mul(index, stride)])
    return address, offsets, arguments[array_type.ndim :]


def emit_load(builder: Any, array: Any, address: Any, shift: int = 0) -> Any:
    """Load lanes `shift` elements after an address in an array of the given type."""
    vector = VECTOR[KINDS[array.dtype]]
    stored = _BYTES if array.dtype == types.uint8 else vector
    address = builder.gep(address, [I32(shift * array.dtype.bitwidth // 8)])
    return builder.zext(
        builder.load(builder.bitcast(address, stored.as_pointer()), align=1), vector
    )


def indexed(arguments: Any) -> Any:
    """Return the type under which numba passes `*arguments`."""
    return types.StarArgTuple.from_types(arguments)


def _signature(result: Any, array: Any, arguments: Any, count: int, *indices: type) -> Any:
    fits = len(arguments) == count and all(isinstance(i, indices) for i in arguments[: array.ndim])
    return result(array, indexed(arguments)) if fits else None


@primitive
def load(_: Any, array: Any, *index: Any) -> Any:
    """`load(image, y, x)` is `image[y, x:x + 16]`. Bytes widen to int32."""
    kind = KINDS[array.dtype]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, _, _ = locate(context, builder, signature.args, values)
        return emit_load(builder, array, address)

    signature = _signature(kind, array, index, array.ndim, types.Integer)
    return signature and (signature, lower)


@primitive
def store(_: Any, array: Any, *index_and_value: Any) -> Any:
    """`store(image, y, x, value)` sets `image[y, x:x + 16]`. Bytes take the low 8 bits."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, _, [(value, given)] = locate(context, builder, signature.args, values)
        value = as_lanes(context, builder, value, given, KINDS[array.dtype])
        if array.dtype == types.uint8:
            value = builder.trunc(value, _BYTES)
        builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)
        return context.get_dummy_value()

    signature = _signature(types.none, array, index_and_value, array.ndim + 1, types.Integer)
    return signature and (signature, lower)


@primitive
def prefetch(_: Any, array: Any, *index: Any) -> Any:
    """Start fetching what `load` would read. An index outside the array is harmless."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, _, _ = locate(context, builder, signature.args, values)
        for_reading, keep, data = I32(0), I32(3), I32(1)
        call_llvm(builder, "prefetch.p0", ir.VoidType(), [address, for_reading, keep, data])
        return context.get_dummy_value()

    signature = _signature(types.none, array, index, array.ndim, types.Integer)
    return signature and (signature, lower)


@primitive
def gather(_: Any, array: Any, *index: Any) -> Any:
    """`gather(image, ys, xs)` is `image[ys, xs]`, for any mix of integer lanes and scalars.

    From a uint8 array each lane gets the four bytes that start there, the first one lowest.
    """
    kind = KINDS[array.dtype]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, offsets, _ = locate(context, builder, signature.args, values)
        return _emit_gather(builder, address, offsets, VECTOR[kind])

    signature = _signature(kind, array, index, array.ndim, types.Integer, type(INTS))
    return signature and (signature, lower)


@primitive
def gather_pairs(_: Any, array: Any, *index: Any) -> Any:
    """`gather` from a float32 array, and again one element on, in about the time of one."""
    result = types.UniTuple(FLOATS, 2)
    half = LANES // 2

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, offsets, _ = locate(context, builder, signature.args, values)
        halves = []
        for start in (0, half):
            some = shuffle(builder, offsets, offsets, range(start, start + half))
            pairs = _emit_gather(builder, address, some, ir.VectorType(ir.DoubleType(), half))
            halves.append(builder.bitcast(pairs, VECTOR[FLOATS]))
        members = [shuffle(builder, halves[0], halves[1], range(i, 2 * LANES, 2)) for i in (0, 1)]
        return context.make_tuple(builder, result, members)

    signature = _signature(result, array, index, array.ndim, types.Integer, type(INTS))
    return signature and (signature, lower)


def _emit_gather(builder: Any, address: Any, offsets: Any, result: ir.VectorType) -> Any:
    count = result.count
    addresses = builder.gep(address, [offsets], source_etype=_BYTE)
    addresses.type = ir.VectorType(address.type, count)  # llvmlite infers a scalar.
    pointers = builder.bitcast(addresses, ir.VectorType(result.element.as_pointer(), count))
    everywhere = ir.VectorType(ir.IntType(1), count)([1] * count)
    name = f"masked.gather.v{count}{result.element.intrinsic_name}.v{count}p0"
    return call_llvm(builder, name, result, [pointers, I32(1), everywhere, result(None)])
