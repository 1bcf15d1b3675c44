"""Rearranging values within and between lanes."""

from typing import Any

from numba import types
from numba.core import cgutils

from kcfcli.core.lanes.vector import INT, assemble, elements, extreme, primitive, shuffle


@primitive
def lane(_: Any, value: Any, index: Any) -> Any:
    """One lane, as a scalar."""
    return value.dtype(value, types.intp), lambda _, builder, __, values: builder.extract_element(
        *values
    )


@primitive
def pick(_: Any, value: Any, indices: Any) -> Any:
    """`value[indices]`, for integer lanes. Slow for variable indices in more than WIDTH lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # LLVM turns these lane-by-lane moves into one permutation.
        chosen = [builder.extract_element(values[0], i) for i in elements(builder, values[1])]
        return assemble(builder, chosen)

    return value(value, value.of(INT)), lower


@primitive
def transpose_fours(_: Any, rows: Any) -> Any:
    """Transpose each 4×4 square of a tuple of four values."""
    count = rows.dtype.count
    low = [i // 4 * 4 + i % 4 // 2 + i % 2 * count for i in range(count)]
    orders = low, [i + 2 for i in low]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, values[0])
        for _ in range(2):
            pairs = zip(vectors[:2], vectors[2:], strict=True)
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
