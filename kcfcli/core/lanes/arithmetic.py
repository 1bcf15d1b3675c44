"""Operators, functions and reductions on lanes."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from kcfcli.core.lanes.vector import (
    BOOL,
    FLOAT,
    I32,
    INT,
    LANES,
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
Emitters = dict[Any, Emitter]  # by the lanes' dtype


def _instruction(name: str, *flags: str) -> Emitter:
    return lambda builder, *values: getattr(builder, name)(*values, flags=flags)


def _bitwise(name: str) -> Emitters:
    return dict.fromkeys((INT, BOOL), lambda builder, *values: getattr(builder, name)(*values))


def _ordered(emit: Emitter, symbol: str) -> Emitters:
    return dict.fromkeys((FLOAT, INT), lambda builder, a, b: emit(builder, symbol, a, b))


def _float_function(name: str) -> Emitters:
    return {FLOAT: lambda b, a: call_llvm(b, f"{name}.v{a.type.count}f32", a.type, [a])}


def _conversion(name: str, element: ir.Type) -> Emitter:
    return lambda builder, a: getattr(builder, name)(a, ir.VectorType(element, a.type.count))


def _lanewise(emitters: Emitters, dtype: types.Type | None) -> tuple[Any, Emitter]:
    """Return the typing rule and the lowering of an operation whose operands share one kind."""

    def result_type(*operands: types.Type) -> types.Type | None:
        kind = common_type(*operands)
        return kind.of(dtype or kind.dtype) if kind and kind.dtype in emitters else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = common_type(*signature.args)
        assert kind is not None
        typed = zip(values, signature.args, strict=True)
        operands = [as_lanes(context, builder, *each, kind) for each in typed]
        return emitters[kind.dtype](builder, *operands)

    return result_type, lower


def _binary(symbols: list[Any], emitters: Emitters, dtype: types.Type | None = None) -> None:
    result_type, lower = _lanewise(emitters, dtype)
    for symbol in symbols:
        type_callable(symbol)(lambda _: lambda left, right: result_type(left, right))
        lower_builtin(symbol, LanesType, LanesType)(lower)
        for scalar in (types.Number, types.Boolean):
            lower_builtin(symbol, LanesType, scalar)(lower)
            lower_builtin(symbol, scalar, LanesType)(lower)


def _unary(symbol: Any, emitters: Emitters) -> None:
    result_type, lower = _lanewise(emitters, None)
    type_callable(symbol)(lambda _: lambda value: result_type(value))
    lower_builtin(symbol, LanesType)(lower)


for _name in ("add", "sub", "mul"):
    # "contract" lets a product and a sum fuse into one instruction.
    _binary(
        [getattr(operator, _name), getattr(operator, f"i{_name}")],
        {FLOAT: _instruction(f"f{_name}", "contract"), INT: _instruction(_name)},
    )
_binary([operator.truediv, operator.itruediv], {FLOAT: _instruction("fdiv")})
_binary([operator.and_, operator.iand], _bitwise("and_"))
_binary([operator.or_, operator.ior], _bitwise("or_"))
_binary([operator.xor, operator.ixor], _bitwise("xor"))
_binary([operator.lshift], {INT: _instruction("shl")})
_binary([operator.rshift], {INT: _instruction("ashr")})
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _binary([getattr(operator, _name)], _ordered(compare, _symbol), BOOL)
_unary(operator.neg, {FLOAT: _instruction("fneg")})
_unary(operator.invert, _bitwise("not_"))
_unary(abs, _float_function("fabs"))


def _function(emitters: Emitters, dtype: types.Type | None, *operands: types.Type) -> Any:
    result_type, lower = _lanewise(emitters, dtype)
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
    return _function({FLOAT: _conversion("fptosi", I32)}, INT, value)


@primitive
def to_float(_: Any, value: Any) -> Any:
    """Convert integers to floats, and leave floats as they are."""
    emitters: Emitters = {
        INT: _conversion("sitofp", ir.FloatType()),
        FLOAT: lambda builder, a: a,
    }
    return _function(emitters, FLOAT, value)


@primitive
def reinterpret(_: Any, value: Any) -> Any:
    """Read the bits of floats as integers, or the bits of integers as floats."""
    emitters = {FLOAT: _conversion("bitcast", I32), INT: _conversion("bitcast", ir.FloatType())}
    return _function(emitters, INT if value.dtype == FLOAT else FLOAT, value)


def splatter(count: int) -> Any:
    """Return `splat` for a number of lanes."""

    def splat(_: Any, scalar: Any) -> Any:
        """Repeat a float or an integer in every lane."""
        kind = LanesType(FLOAT if isinstance(scalar, types.Float) else INT, count)
        return kind(scalar), lambda context, builder, _, values: as_lanes(
            context, builder, values[0], scalar, kind
        )

    return primitive(splat)


def counter(count: int) -> Any:
    """Return `lane_index` for a number of lanes."""

    def lane_index(_: Any) -> Any:
        """The integers from 0 up."""
        kind = LanesType(INT, count)
        return kind(), lambda *_: kind.vector(list(range(count)))

    return primitive(lane_index)


splat, lane_index = splatter(LANES), counter(LANES)


@primitive
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose lane by lane, as `numpy.where` does. Two scalars give floats."""
    kind = common_type(chosen, otherwise) or common_type(chosen, otherwise, mask.of(FLOAT))
    if kind is None or mask != kind.of(BOOL):
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        options = (as_lanes(context, builder, values[i], signature.args[i], kind) for i in (1, 2))
        return builder.select(values[0], *options)

    return kind(mask, chosen, otherwise), lower


def _reduction(value: Any, emitters: Emitters) -> Any:
    def fold(_: Any, builder: Any, __: Any, values: Any) -> Any:
        (vector,) = values
        # Halving in a fixed order gives the same sum on every processor.
        while (count := vector.type.count) > 1:
            low = shuffle(builder, vector, vector, range(count // 2))
            high = shuffle(builder, vector, vector, range(count // 2, count))
            vector = emitters[value.dtype](builder, low, high)
        return builder.extract_element(vector, I32(0))

    return value.dtype(value), fold


@primitive
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""
    return _reduction(value, {FLOAT: _instruction("fadd"), INT: _instruction("add")})


@primitive
def highest(_: Any, value: Any) -> Any:
    """The largest lane."""
    return _reduction(value, _ordered(extreme, ">"))


def _from_bits(mask: Any, result: types.Type, emit: Emitter) -> Any:
    def lower(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return emit(builder, builder.bitcast(values[0], ir.IntType(mask.count)))

    return result(mask.of(BOOL)), lower


@primitive
def mask_bits(_: Any, mask: Any) -> Any:
    """An integer whose bit i is lane i of the mask."""
    return _from_bits(mask, types.int64, lambda builder, bits: builder.zext(bits, ir.IntType(64)))


@primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit of an integer that is not zero."""
    return bits(bits), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(1))


@primitive
def all_lanes(_: Any, mask: Any) -> Any:
    return _from_bits(mask, types.boolean, lambda b, bits: b.icmp_signed("==", bits, bits.type(-1)))
