"""Operators, functions and reductions on lanes."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from kcfcli.core.lanes.vector import (
    FLOATS,
    I32,
    INTS,
    LANES,
    MASK,
    VECTOR,
    LanesType,
    as_lanes,
    call_llvm,
    common_type,
    compare,
    extreme,
    primitive,
    shuffle,
)

Emitter = Callable[..., Any]


def _instruction(name: str, *flags: str) -> Emitter:
    return lambda builder, *values: getattr(builder, name)(*values, flags=flags)


def _bitwise(name: str) -> dict[LanesType, Emitter]:
    return dict.fromkeys((INTS, MASK), lambda builder, *values: getattr(builder, name)(*values))


def _ordered(emit: Emitter, symbol: str) -> dict[LanesType, Emitter]:
    return dict.fromkeys((FLOATS, INTS), lambda builder, a, b: emit(builder, symbol, a, b))


def _float_function(name: str) -> dict[LanesType, Emitter]:
    return {FLOATS: lambda builder, a: call_llvm(builder, f"{name}.v{LANES}f32", a.type, [a])}


def _lanewise(emitters: dict[LanesType, Emitter], result: types.Type | None) -> tuple[Any, Emitter]:
    """Return the typing rule and the lowering of an operation whose operands share one kind."""

    def result_type(*operands: types.Type) -> types.Type | None:
        kind = common_type(*operands)
        return (result or kind) if kind in emitters else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = common_type(*signature.args)
        assert kind is not None
        typed = zip(values, signature.args, strict=True)
        return emitters[kind](builder, *(as_lanes(context, builder, *each, kind) for each in typed))

    return result_type, lower


def _binary(
    symbols: list[Any], emitters: dict[LanesType, Emitter], result: LanesType | None = None
) -> None:
    result_type, lower = _lanewise(emitters, result)
    for symbol in symbols:
        type_callable(symbol)(lambda _: lambda left, right: result_type(left, right))
        lower_builtin(symbol, LanesType, LanesType)(lower)
        for scalar in (types.Number, types.Boolean):
            lower_builtin(symbol, LanesType, scalar)(lower)
            lower_builtin(symbol, scalar, LanesType)(lower)


def _unary(symbol: Any, emitters: dict[LanesType, Emitter]) -> None:
    result_type, lower = _lanewise(emitters, None)
    type_callable(symbol)(lambda _: lambda value: result_type(value))
    lower_builtin(symbol, LanesType)(lower)


for _name in ("add", "sub", "mul"):
    # "contract" lets a product and a sum fuse into one instruction.
    _binary(
        [getattr(operator, _name), getattr(operator, f"i{_name}")],
        {FLOATS: _instruction(f"f{_name}", "contract"), INTS: _instruction(_name)},
    )
_binary([operator.truediv, operator.itruediv], {FLOATS: _instruction("fdiv")})
_binary([operator.and_, operator.iand], _bitwise("and_"))
_binary([operator.or_, operator.ior], _bitwise("or_"))
_binary([operator.xor, operator.ixor], _bitwise("xor"))
_binary([operator.lshift], {INTS: _instruction("shl")})
_binary([operator.rshift], {INTS: _instruction("ashr")})
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _binary([getattr(operator, _name)], _ordered(compare, _symbol), MASK)
_unary(operator.neg, {FLOATS: _instruction("fneg")})
_unary(operator.invert, _bitwise("not_"))
_unary(abs, _float_function("fabs"))


def _function(
    emitters: dict[LanesType, Emitter], result: types.Type | None, *operands: types.Type
) -> Any:
    result_type, lower = _lanewise(emitters, result)
    returned = result_type(*operands)
    return (returned(*operands), lower) if returned else None


@primitive
def minimum(_: Any, left: Any, right: Any) -> Any:
    """The smaller of each pair, and `right` where `left` is NaN."""
    return _function(_ordered(extreme, "<"), None, left, right)


@primitive
def maximum(_: Any, left: Any, right: Any) -> Any:
    """The larger of each pair, and `right` where `left` is NaN."""
    return _function(_ordered(extreme, ">"), None, left, right)


@primitive
def sqrt(_: Any, value: Any) -> Any:
    return _function(_float_function("sqrt"), None, value)


@primitive
def floor(_: Any, value: Any) -> Any:
    return _function(_float_function("floor"), None, value)


@primitive
def rint(_: Any, value: Any) -> Any:
    """Round to the nearest whole number, ties to even."""
    return _function(_float_function("rint"), None, value)


@primitive
def to_int(_: Any, value: Any) -> Any:
    """Truncate towards zero. The values must fit in int32."""
    return _function({FLOATS: lambda builder, a: builder.fptosi(a, VECTOR[INTS])}, INTS, value)


@primitive
def to_float(_: Any, value: Any) -> Any:
    """Convert integers to floats, and leave floats as they are."""
    emitters: dict[LanesType, Emitter] = {
        INTS: lambda builder, a: builder.sitofp(a, VECTOR[FLOATS]),
        FLOATS: lambda builder, a: a,
    }
    return _function(emitters, FLOATS, value)


@primitive
def reinterpret(_: Any, value: Any) -> Any:
    """Read the bits of floats as integers, or the bits of integers as floats."""
    other = INTS if value == FLOATS else FLOATS
    emitters = dict.fromkeys((FLOATS, INTS), lambda builder, a: builder.bitcast(a, VECTOR[other]))
    return _function(emitters, other, value)


@primitive
def splat(_: Any, scalar: Any) -> Any:
    """Repeat a float or an integer in every lane."""
    kind = FLOATS if isinstance(scalar, types.Float) else INTS
    return kind(scalar), lambda context, builder, _, values: as_lanes(
        context, builder, values[0], scalar, kind
    )


@primitive
def lane_index(_: Any) -> Any:
    """The integers 0 to 15."""
    return INTS(), lambda *_: VECTOR[INTS](list(range(LANES)))


@primitive
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose lane by lane, as `numpy.where` does. Two scalars give floats."""
    kind = common_type(chosen, otherwise) or common_type(chosen, otherwise, FLOATS)
    if mask != MASK or kind is None:
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        options = (as_lanes(context, builder, values[i], signature.args[i], kind) for i in (1, 2))
        return builder.select(values[0], *options)

    return kind(mask, chosen, otherwise), lower


def _reduction(value: Any, emitters: dict[LanesType, Emitter]) -> Any:
    def fold(builder: Any, vector: Any) -> Any:
        # Halving in a fixed order gives the same sum on every processor.
        while (count := vector.type.count) > 1:
            low = shuffle(builder, vector, vector, range(count // 2))
            high = shuffle(builder, vector, vector, range(count // 2, count))
            vector = emitters[value](builder, low, high)
        return builder.extract_element(vector, I32(0))

    return _function(dict.fromkeys(emitters, fold), getattr(value, "dtype", None), value)


@primitive
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return _reduction(value, {FLOATS: _instruction("fadd"), INTS: _instruction("add")})


@primitive
def lowest(_: Any, value: Any) -> Any:
    """The smallest lane."""
    return _reduction(value, _ordered(extreme, "<"))


@primitive
def highest(_: Any, value: Any) -> Any:
    """The largest lane."""
    return _reduction(value, _ordered(extreme, ">"))


def _from_bits(mask: Any, result: types.Type, emit: Emitter) -> Any:
    bits = ir.IntType(LANES)
    return _function(
        {MASK: lambda builder, a: emit(builder, builder.bitcast(a, bits))}, result, mask
    )


@primitive
def mask_bits(_: Any, mask: Any) -> Any:
    """An integer whose bit i is lane i of the mask."""
    return _from_bits(mask, types.int64, lambda builder, bits: builder.zext(bits, ir.IntType(64)))


@primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit of an integer that is not zero."""
    return bits(bits), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(1))


@primitive
def any_lane(_: Any, mask: Any) -> Any:
    return _from_bits(mask, types.boolean, lambda b, bits: b.icmp_signed("!=", bits, bits.type(0)))


@primitive
def all_lanes(_: Any, mask: Any) -> Any:
    return _from_bits(mask, types.boolean, lambda b, bits: b.icmp_signed("==", bits, bits.type(-1)))
