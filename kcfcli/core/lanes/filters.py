"""Short filters with every tap written out, which LLVM does not reliably do for a loop.

A neighbourhood is a tuple of lanes. Taps are a tuple of floats from the centre outwards.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from kcfcli.core.lanes.memory import KINDS, emit_load, indexed, locate
from kcfcli.core.lanes.vector import FLOATS, LANES, VECTOR, as_lanes, primitive, shuffle


@primitive
def across(_: Any, radius: Any, array: Any, *index: Any) -> Any:
    """`across(r, image, y, x)` is the loads at x - r to x + r, for a constant r up to 16."""
    if not isinstance(radius, types.IntegerLiteral):
        return None
    shifts = range(-radius.literal_value, radius.literal_value + 1)
    result = types.UniTuple(KINDS[array.dtype], len(shifts))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, _, _ = locate(context, builder, signature.args[1:], values[1:])
        if "+avx512f" in context.codegen().magic_tuple()[2]:
            # Every shifted load would straddle two cache lines; a shuffle costs less.
            # As integers, the shuffles become `valignd`, which needs no table of indices.
            words = array.copy(dtype=types.int32) if array.dtype == types.float32 else array
            left, centre, right = (
                emit_load(builder, words, address, i * LANES) for i in (-1, 0, 1)
            )
            sides = [(left, centre, LANES + t) if t < 0 else (centre, right, t) for t in shifts]
            loads = [
                builder.bitcast(
                    shuffle(builder, a, b, range(start, start + LANES)), VECTOR[result.dtype]
                )
                for a, b, start in sides
            ]
        else:
            loads = [emit_load(builder, array, address, t) for t in shifts]
        return context.make_tuple(builder, result, loads)

    return result(radius, array, indexed(index)), lower


@primitive
def ring_rows(_: Any, count: Any, ring: Any, first: Any, last: Any, *index: Any) -> Any:
    """The loads from `count` rows of a ring, from row `first` on, each clamped to 0..last.

    Row y lies at `ring[y % len(ring)]`, where the length is a power of two.
    """
    if not isinstance(count, types.IntegerLiteral):
        return None
    result = types.UniTuple(KINDS[ring.dtype], count.literal_value)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(ring)(context, builder, values[1])
        number = values[2].type
        wrap = builder.sub(builder.extract_value(array.shape, 0), number(1))
        rest = cgutils.unpack_tuple(builder, values[4])
        index_type = types.Tuple((types.intp, *signature.args[4]))
        loads = []
        for t in range(result.count):
            row = builder.add(values[2], number(t))
            row = builder.select(builder.icmp_signed("<", row, number(0)), number(0), row)
            row = builder.select(builder.icmp_signed(">", row, values[3]), values[3], row)
            position = context.make_tuple(builder, index_type, [builder.and_(row, wrap), *rest])
            address, _, _ = locate(context, builder, (ring, index_type), (values[1], position))
            loads.append(emit_load(builder, ring, address))
        return context.make_tuple(builder, result, loads)

    return result(count, ring, types.intp, types.intp, indexed(index)), lower


@primitive
def down(_: Any, count: Any, array: Any, start: Any, step: Any) -> Any:
    """A constant number of loads from a flat array: at `start`, `start + step` and so on."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    result = types.UniTuple(KINDS[array.dtype], count.literal_value)
    index_type = types.UniTuple(types.intp, 1)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loads = []
        for t in range(result.count):
            at = builder.add(values[2], builder.mul(values[3], values[3].type(t)))
            index = context.make_tuple(builder, index_type, [at])
            address, _, _ = locate(context, builder, (array, index_type), (values[1], index))
            loads.append(emit_load(builder, array, address))
        return context.make_tuple(builder, result, loads)

    return result(count, array, types.intp, types.intp), lower


def _symmetric(taps: Any, neighbourhood: Any, pairing: str) -> Any:
    radius = taps.count - 1
    result = types.UniTuple(FLOATS, neighbourhood.count - 2 * radius)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        weights, samples = (cgutils.unpack_tuple(builder, value) for value in values)
        weights = [as_lanes(context, builder, weight, taps.dtype, FLOATS) for weight in weights]

        def filtered(centre: int) -> Any:
            total = None
            for t in range(0 if pairing == "fadd" else 1, radius + 1):
                pair = samples[centre + t], samples[centre - t]
                value = getattr(builder, pairing)(*pair) if t else samples[centre]
                term = builder.fmul(weights[t], value, flags=["contract"])
                total = term if total is None else builder.fadd(total, term, flags=["contract"])
            return total

        return context.make_tuple(
            builder, result, [filtered(radius + i) for i in range(result.count)]
        )

    return result(taps, neighbourhood), lower


@primitive
def even_filter(_: Any, taps: Any, neighbourhood: Any) -> Any:
    """Σ taps[|t|]·neighbourhood[i + t], as a tuple over every i at which the taps fit."""
    return _symmetric(taps, neighbourhood, "fadd")


@primitive
def odd_filter(_: Any, taps: Any, neighbourhood: Any) -> Any:
    """Σ sign(t)·taps[|t|]·neighbourhood[i + t], as a tuple over every i at which the taps fit."""
    return _symmetric(taps, neighbourhood, "fsub")
