"""The numba type of a `Lanes` value, and what the operations on it share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16

# For annotations: such values exist only inside compiled code.
Lanes: TypeAlias = Any


class LanesType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


FLOATS = LanesType(types.float32)
INTS = LanesType(types.int32)
MASK = LanesType(types.boolean)
_SCALARS: dict[LanesType, tuple[type, ...]] = {
    FLOATS: (types.Float, types.Integer),
    INTS: (types.Integer,),
    MASK: (types.Boolean,),
}

I32 = ir.IntType(32)
VECTOR = {
    FLOATS: ir.VectorType(ir.FloatType(), LANES),
    INTS: ir.VectorType(I32, LANES),
    MASK: ir.VectorType(ir.IntType(1), LANES),
}


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: LanesType) -> None:
        super().__init__(manager, lanes_type, VECTOR[lanes_type])


def primitive(definition: Callable[..., Any]) -> Any:
    """Define an operation that emits its instructions straight into the calling kernel.

    The definition takes the argument types, and returns the signature and an emitter.
    """
    return intrinsic(definition)


def common_type(*operands: types.Type) -> LanesType | None:
    """Return the one lanes type among the operands, if the scalars among them fit in it."""
    kinds = {operand for operand in operands if isinstance(operand, LanesType)}
    if len(kinds) != 1:
        return None
    (kind,) = kinds
    fits = all(each == kind or isinstance(each, _SCALARS[kind]) for each in operands)
    return kind if fits else None


def as_lanes(context: Any, builder: Any, value: Any, given: types.Type, kind: LanesType) -> Any:
    """Return a value as lanes of a kind, repeating it if it is a scalar."""
    if given == kind:
        return value
    scalar = context.cast(builder, value, given, kind.dtype)
    first = builder.insert_element(VECTOR[kind](None), scalar, I32(0))
    return shuffle(builder, first, first, [0] * LANES)


def shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    """Choose lanes by their index in the two values laid end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(order))(list(order)))


def call_llvm(builder: Any, name: str, result: ir.Type, arguments: Sequence[Any]) -> Any:
    """Call one of LLVM's built-in functions."""
    function_type = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}")
    return builder.call(function, arguments)


def compare(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    """Compare lane by lane; a NaN fails every comparison."""
    floats = left.type.element == ir.FloatType()
    return (builder.fcmp_ordered if floats else builder.icmp_signed)(symbol, left, right)


def extreme(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    """Return the minimum ("<") or maximum (">"): `right` where either is NaN, as x86 does."""
    return builder.select(compare(builder, symbol, left, right), left, right)
