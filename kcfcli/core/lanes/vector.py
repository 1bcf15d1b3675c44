"""The numba type of a `Lanes` value, and what the operations on it share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, register_model

LANES = 16
# What numba compiles for, which NUMBA_CPU_NAME=generic and NUMBA_CPU_FEATURES change.
_CHOSEN = vars(config)["CPU_FEATURES"]
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN
HAS_AVX512 = "+avx512f" in _FEATURES
WIDTH = 16 if HAS_AVX512 else 8

# For annotations: such values exist only inside compiled code.
Lanes: TypeAlias = Any

FLOAT, INT, BOOL = types.float32, types.int32, types.boolean
I32 = ir.IntType(32)
_ELEMENTS: dict[Any, Any] = {FLOAT: ir.FloatType(), INT: I32, BOOL: ir.IntType(1)}
_SCALARS: dict[Any, Any] = {
    FLOAT: (types.Float, types.Integer),
    INT: (types.Integer,),
    BOOL: (types.Boolean,),
}


class LanesType(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"lanes({dtype}, {count})")

    @property
    def vector(self) -> ir.VectorType:
        return ir.VectorType(_ELEMENTS[self.dtype], self.count)

    def of(self, dtype: Any) -> "LanesType":
        """Return the type of as many lanes of another dtype."""
        return LanesType(dtype, self.count)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: LanesType) -> None:
        super().__init__(manager, lanes_type, lanes_type.vector)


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
    fits = all(each == kind or isinstance(each, _SCALARS[kind.dtype]) for each in operands)
    return kind if fits else None


def as_lanes(context: Any, builder: Any, value: Any, given: types.Type, kind: LanesType) -> Any:
    """Return a value as lanes of a kind, repeating it if it is a scalar."""
    if given == kind:
        return value
    scalar = context.cast(builder, value, given, kind.dtype)
    first = builder.insert_element(kind.vector(None), scalar, I32(0))
    return shuffle(builder, first, first, [0] * kind.count)


def shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    """Choose lanes by their index in the two values laid end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(order))(list(order)))


def assemble(builder: Any, scalars: Sequence[Any]) -> Any:
    """Put scalars side by side in a vector."""
    vector = ir.VectorType(scalars[0].type, len(scalars))(None)
    for position, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, I32(position))
    return vector


def elements(builder: Any, vector: Any) -> list[Any]:
    """Take a vector apart."""
    return [builder.extract_element(vector, I32(i)) for i in range(vector.type.count)]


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
