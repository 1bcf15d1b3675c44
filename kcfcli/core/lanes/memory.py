"""Moving lanes to and from arrays, and making arrays that suit them.

The arrays are float32, int32 or uint8, with a contiguous last axis and any other strides.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike

from kcfcli.core.lanes.bounds import check_access
from kcfcli.core.lanes.vector import (
    FLOAT,
    I32,
    INT,
    LANES,
    LanesType,
    as_lanes,
    assemble,
    call_llvm,
    elements,
    primitive,
    shuffle,
)

_CACHE_LINE = 64
_BYTE = ir.IntType(8)
_WIDENED = {types.float32: FLOAT, types.int32: INT, types.uint8: INT}


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return zeros that start on a cache line, so that no aligned vector straddles two."""
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    # A buffer of its own, so that the bounds check doesn't count the slack as part of the array.
    return np.frombuffer(memory.data[start : start + size], dtype).reshape(shape)


def whole_lanes(count: int) -> int:
    """Round up to a multiple of LANES."""
    return -(-count // LANES) * LANES


def padded_width(width: int) -> int:
    """Return the length of a row of whole vectors with at least LANES of margin on each side."""
    # An odd number of vectors keeps the rows of one column out of each other's cache sets.
    return (whole_lanes(width) + 2 * LANES) | LANES


def padded(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Return zeros whose rows are aligned and have the margins of `padded_width`."""
    *leading, width = shape
    return aligned_zeros((*leading, padded_width(width)), dtype)[..., LANES : LANES + width]


def loaded(array: Any, count: int) -> LanesType:
    """Return the type of `count` lanes read from an array of the given type."""
    return LanesType(_WIDENED[array.dtype], count)


class Place(NamedTuple):
    """An address in an array, in the function being compiled. All access goes through one."""

    context: Any
    builder: Any
    array_type: Any
    array: Any
    address: Any

    def pointer(self, pointee: ir.Type, offset: Any = None) -> Any:
        """Return a pointer for reading or writing a value some bytes on."""
        address = self.address if offset is None else self.builder.gep(self.address, [offset])
        size = self.context.get_abi_sizeof(pointee)
        check_access(self.context, self.builder, self.array, address, size)
        return self.builder.bitcast(address, pointee.as_pointer())

    def load(self, count: int, shift: int = 0) -> Any:
        """Load `count` lanes from `shift` elements on."""
        dtype, vector = self.array_type.dtype, loaded(self.array_type, count).vector
        stored = ir.VectorType(_BYTE, count) if dtype == types.uint8 else vector
        pointer = self.pointer(stored, I32(shift * dtype.bitwidth // 8))
        return self.builder.zext(self.builder.load(pointer, align=1), vector)


def locate(context: Any, builder: Any, given: Any, values: Any) -> tuple[Place, Any, list[Any]]:
    """Return the place that the scalar indices give, the lanes' byte offsets and the rest."""
    array_type, argument_types = given
    array = context.make_array(array_type)(context, builder, values[0])
    strides = cgutils.unpack_tuple(builder, array.strides)
    strides[-1] = strides[-1].type(array_type.dtype.bitwidth // 8)
    arguments = list(zip(cgutils.unpack_tuple(builder, values[1]), argument_types, strict=True))
    address, offsets = builder.bitcast(array.data, _BYTE.as_pointer()), None
    for (index, index_type), stride in zip(arguments, strides, strict=False):
        if isinstance(index_type, LanesType):
            term = builder.mul(index, as_lanes(context, builder, stride, types.intp, index_type))
            offsets = term if offsets is None else builder.add(offsets, term)
        else:
            index = context.cast(builder, index, index_type, types.intp)
            address = builder.gep(address, [builder.mul(index, stride)])
    place = Place(context, builder, array_type, array, address)
    return place, offsets, arguments[array_type.ndim :]


def indexed(arguments: Any) -> Any:
    """Return the type under which numba passes `*arguments`."""
    return types.StarArgTuple.from_types(arguments)


def _signature(result: Any, array: Any, arguments: Any, count: int, *indices: type) -> Any:
    fits = len(arguments) == count and all(isinstance(i, indices) for i in arguments[: array.ndim])
    return result(array, indexed(arguments)) if fits else None


def loader(count: int) -> Any:
    """Return `load` for a number of lanes."""

    def load(_: Any, array: Any, *index: Any) -> Any:
        """`load(image, y, x)` is `image[y, x:x + count]`. Bytes widen to int32."""

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            place, _, _ = locate(context, builder, signature.args, values)
            return place.load(count)

        signature = _signature(loaded(array, count), array, index, array.ndim, types.Integer)
        return signature and (signature, lower)

    return primitive(load)


load = loader(LANES)


@primitive
def store(_: Any, array: Any, *index_and_value: Any) -> Any:
    """`store(image, y, x, value)` sets the elements from `image[y, x]` on.

    A scalar fills LANES of them. Bytes take the low 8 bits.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place, _, [(value, given)] = locate(context, builder, signature.args, values)
        count = given.count if isinstance(given, LanesType) else LANES
        value = as_lanes(context, builder, value, given, loaded(array, count))
        if array.dtype == types.uint8:
            value = builder.trunc(value, ir.VectorType(_BYTE, count))
        builder.store(value, place.pointer(value.type), align=1)
        return context.get_dummy_value()

    signature = _signature(types.none, array, index_and_value, array.ndim + 1, types.Integer)
    return signature and (signature, lower)


@primitive
def prefetch(_: Any, array: Any, *index: Any) -> Any:
    """Start fetching what `load` would read. An index outside the array is harmless."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place, _, _ = locate(context, builder, signature.args, values)
        for_reading, keep, data = I32(0), I32(3), I32(1)
        call_llvm(builder, "prefetch.p0", ir.VoidType(), [place.address, for_reading, keep, data])
        return context.get_dummy_value()

    signature = _signature(types.none, array, index, array.ndim, types.Integer)
    return signature and (signature, lower)


@primitive
def gather(_: Any, array: Any, *index: Any) -> Any:
    """`gather(image, ys, xs)` is `image[ys, xs]`, for any mix of integer lanes and scalars.

    From a uint8 array each lane gets the four bytes that start there, the first one lowest.
    """
    kind = _gathered(array, index)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place, offsets, _ = locate(context, builder, signature.args, values)
        return _emit_gather(place, offsets, kind.vector.element)

    signature = _signature(kind, array, index, array.ndim, types.Integer, LanesType)
    return signature and (signature, lower)


@primitive
def gather_pairs(_: Any, array: Any, *index: Any) -> Any:
    """`gather` from a float32 array, and again one element on, in about the time of one."""
    kind = _gathered(array, index)
    result, count = types.UniTuple(kind, 2), kind.count

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place, offsets, _ = locate(context, builder, signature.args, values)
        # Each half takes two of every four pairs, so that no number leaves its 128 bits.
        halves = []
        for half in range(2):
            some = [i for i in range(count) if i // 2 % 2 == half]
            chosen = shuffle(builder, offsets, offsets, some)
            pairs = _emit_gather(place, chosen, ir.DoubleType())
            halves.append(builder.bitcast(pairs, kind.vector))
        firsts = [i // 4 * 4 + i % 2 * 2 + i // 2 % 2 * count for i in range(count)]
        members = [shuffle(builder, halves[0], halves[1], [i + j for i in firsts]) for j in (0, 1)]
        return context.make_tuple(builder, result, members)

    signature = _signature(result, array, index, array.ndim, types.Integer, LanesType)
    return signature and (signature, lower)


def _gathered(array: Any, index: Any) -> LanesType:
    # Numba passes the indices one by one when it types a call, and as a tuple when it lowers it.
    each: Any = index[0] if isinstance(index[0], types.BaseTuple) else index
    return loaded(array, max(i.count for i in each if isinstance(i, LanesType)))


def _emit_gather(place: Place, offsets: Any, element: ir.Type) -> Any:
    # Most processors gather slower than they load one by one, and this way several gathers share
    # the work of taking the offsets apart.
    pointers = [place.pointer(element, offset) for offset in elements(place.builder, offsets)]
    return assemble(place.builder, [place.builder.load(pointer, align=1) for pointer in pointers])
