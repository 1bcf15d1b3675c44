"""Short filters with every tap written out, which LLVM does not reliably do for a loop.

A neighbourhood is a tuple of lanes. Taps are a tuple of floats from the centre outwards.
`across` gives values of LANES lanes; the loads down a column are `native.WIDTH` wide.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kcfcli.core.lanes.memory import indexed, loaded, locate
from kcfcli.core.lanes.vector import (
    FLOAT,
    HAS_AVX512,
    I32,
    LANES,
    WIDTH,
    as_lanes,
    primitive,
    shuffle,
)

_GROUP = 16 if HAS_AVX512 else 4  # The lanes within which a shift is cheap.


@primitive
def across(_: Any, radius: Any, array: Any, *index: Any) -> Any:
    """`across(r, image, y, x)` is the loads at x - r to x + r, for a constant r up to 16."""
    if not isinstance(radius, types.IntegerLiteral):
        return None
    shifts = range(-radius.literal_value, radius.literal_value + 1)
    result = types.UniTuple(loaded(array, LANES), len(shifts))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place, _, _ = locate(context, builder, signature.args[1:], values[1:])
        # Shuffles cost less than loads that straddle cache lines.
        # As integers, the shuffles become `valignd` or `vpalignr`, which need no table of indices.
        as_words = array.copy(dtype=types.int32) if array.dtype == types.float32 else array
        words = place._replace(array_type=as_words)

        def shifted(t: int) -> Any:
            before, rest = t - t % _GROUP, t % _GROUP
            if rest <= (0 if HAS_AVX512 else 1):  # LLVM would shuffle twice for a shift of 1.
                return place.load(LANES, t)
            pair = [words.load(LANES, before + i) for i in (0, _GROUP)]
            spill = LANES - _GROUP
            order = [i + rest + spill * (i % _GROUP + rest >= _GROUP) for i in range(LANES)]
            return builder.bitcast(shuffle(builder, pair[0], pair[1], order), result.dtype.vector)

        loads = [shifted(t) for t in shifts]
        return context.make_tuple(builder, result, loads)

    return result(radius, array, indexed(index)), lower


@primitive
def down(_: Any, count: Any, array: Any, start: Any, step: Any) -> Any:
    """A constant number of loads from a flat array: at `start`, `start + step` and so on."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    result = types.UniTuple(loaded(array, WIDTH), count.literal_value)
    index_type = types.UniTuple(types.intp, 1)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loads = []
        for t in range(result.count):
            at = builder.add(values[2], builder.mul(values[3], values[3].type(t)))
            index = context.make_tuple(builder, index_type, [at])
            place, _, _ = locate(context, builder, (array, index_type), (values[1], index))
            loads.append(place.load(WIDTH))
        return context.make_tuple(builder, result, loads)

    return result(count, array, types.intp, types.intp), lower


def _opaque(builder: Any, number: Any) -> Any:
    """Hide that a float is constant. LLVM would load and spread a constant anew at each use."""
    bits = builder.bitcast(number, I32)
    hidden = builder.asm(ir.FunctionType(I32, [I32]), "", "=r,0", [bits], side_effect=False)
    for attribute in ("readnone", "nounwind"):
        hidden.attributes.add(attribute)
    return builder.bitcast(hidden, number.type)


def _symmetric(taps: Any, neighbourhood: Any, pairing: str) -> Any:
    radius, kind = taps.count - 1, neighbourhood.dtype
    if neighbourhood.count != 2 * radius + 1:
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        weights, samples = (cgutils.unpack_tuple(builder, value) for value in values)
        total = None
        for t in range(0 if pairing == "fadd" else 1, radius + 1):
            weight, value = context.cast(builder, weights[t], taps.dtype, FLOAT), samples[radius]
            if t:  # The centre stays a constant, since a weight of 1 there is free.
                weight = _opaque(builder, weight)
                value = getattr(builder, pairing)(samples[radius + t], samples[radius - t])
            weight = as_lanes(context, builder, weight, FLOAT, kind)
            term = builder.fmul(weight, value, flags=["contract"])
            total = term if total is None else builder.fadd(total, term, flags=["contract"])
        return total

    return kind(taps, neighbourhood), lower


@primitive
def even_filter(_: Any, taps: Any, neighbourhood: Any) -> Any:
    """Σ taps[|t|]·neighbourhood[centre + t]."""
    return _symmetric(taps, neighbourhood, "fadd")


@primitive
def odd_filter(_: Any, taps: Any, neighbourhood: Any) -> Any:
    """Σ sign(t)·taps[|t|]·neighbourhood[centre + t]."""
    return _symmetric(taps, neighbourhood, "fsub")
