"""Rearranging values within and between lanes."""

from typing import Any

from numba import types
from numba.core import cgutils

from kcfcli.core.lanes.vector import I32, INTS, LANES, VECTOR, extreme, primitive, shuffle


@primitive
def lane(_: Any, value: Any, index: Any) -> Any:
    """One lane, as a scalar."""
    return value.dtype(value, types.intp), lambda _, builder, __, values: builder.extract_element(
        *values
    )


def _choose(builder: Any, source: Any, indices: list[Any], kind: Any) -> Any:
    """Emit lane-by-lane moves, which LLVM turns into one permutation."""
    result = VECTOR[kind](None)
    for position, index in enumerate(indices):
        chosen = builder.extract_element(source, index)
        result = builder.insert_element(result, chosen, I32(position))
    return result


@primitive
def pick(_: Any, value: Any, indices: Any) -> Any:
    """`value[indices]`, for integer lanes from 0 to 15."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        each = [builder.extract_element(values[1], I32(i)) for i in range(LANES)]
        return _choose(builder, values[0], each, value)

    return value(value, INTS), lower


@primitive
def shifted(_: Any, first: Any, second: Any, start: Any) -> Any:
    """Lanes `start` to `start + 15` of two values laid end to end.

    This is one instruction when `start` is a constant, as in a loop of fixed length.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        joined = shuffle(builder, values[0], values[1], range(2 * LANES))
        each = [builder.add(values[2], I32(i)) for i in range(LANES)]
        return _choose(builder, joined, each, first)

    return first(first, first, types.int32), lower


@primitive
def transpose(_: Any, rows: Any) -> Any:
    """Interleave a tuple of 2, 4, 8 or 16 values: read in order, lane 0 of each comes first."""
    half = LANES // 2
    orders = [[start + i // 2 + i % 2 * LANES for i in range(LANES)] for start in (0, half)]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, values[0])
        for _ in range(rows.count.bit_length() - 1):
            pairs = zip(vectors, vectors[rows.count // 2 :], strict=False)
            vectors = [shuffle(builder, *pair, order) for pair in pairs for order in orders]
        return context.make_tuple(builder, rows, vectors)

    return rows(rows), lower


@primitive
def merge(_: Any, first: Any, second: Any) -> Any:
    """Merge two tuples that are sorted in every lane, by Batcher's odd-even network.

    The compiler drops the comparisons that feed only ranks which the caller doesn't use.
    """
    merged = types.UniTuple(first.dtype, first.count + second.count)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def network(left: list[Any], right: list[Any]) -> list[Any]:
            if not left or not right:
                return left + right
            if len(left) == len(right) == 1:
                return [extreme(builder, symbol, left[0], right[0]) for symbol in "<>"]
            even, odd = network(left[::2], right[::2]), network(left[1::2], right[1::2])
            result = even[:1]
            for i in range(len(even)):
                result += network(odd[i : i + 1], even[i + 1 : i + 2])
            return result

        left, right = (cgutils.unpack_tuple(builder, value) for value in values)
        return context.make_tuple(builder, merged, network(left, right))

    return merged(first, second), lower
