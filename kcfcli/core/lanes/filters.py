"""Short filters with every tap written out, which LLVM does not reliably do for a loop.

A neighbourhood is a tuple of lanes. Taps are a tuple of floats from the centre outwards.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from kcfcli.core.lanes.memory import KINDS, emit_load, indexed, locate
from kcfcli.core.lanes.vector import FLOATS, LANES, as_lanes, primitive, shuffle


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
            left, centre, right = (
                emit_load(builder, array, address, i * LANES) for i in (-1, 0, 1)
            )
            sides = [(left, centre, LANES + t) if t < 0 else (centre, right, t) for t in shifts]
            loads = [shuffle(builder, a, b, range(start, start + LANES)) for a, b, start in sides]
        else:
            loads = [emit_load(builder, array, address, t) for t in shifts]
        return context.make_tuple(builder, result, loads)

    return result(radius, array, indexed(index)), lower


@primitive
def down(_: Any, count: Any, ring: Any, first: Any, last: Any, *index: Any) -> Any:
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


def _symmetric(taps: Any, neighbourhood: Any, pairing: str) -> Any:
    radius = taps.count - 1
    if neighbourhood != types.UniTuple(FLOATS, 2 * radius + 1):
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        weights, samples = (cgutils.unpack_tuple(builder, value) for value in values)
        total = None
        for t in range(0 if pairing == "fadd" else 1, radius + 1):
            pair = samples[radius + t], samples[radius - t]
            value = getattr(builder, pairing)(*pair) if t else samples[radius]
            weight = as_lanes(context, builder, weights[t], taps.dtype, FLOATS)
            term = builder.fmul(weight, value, flags=["contract"])
            total = term if total is None else builder.fadd(total, term, flags=["contract"])
        return total

    return FLOATS(taps, neighbourhood), lower


@primitive
def even_filter(_: Any, taps: Any, neighbourhood: Any) -> Any:
    """Σ taps[|t|]·neighbourhood[centre + t]."""
    return _symmetric(taps, neighbourhood, "fadd")


@primitive
def odd_filter(_: Any, taps: Any, neighbourhood: Any) -> Any:
    """Σ sign(t)·taps[|t|]·neighbourhood[centre + t]."""
    return _symmetric(taps, neighbourhood, "fsub")
