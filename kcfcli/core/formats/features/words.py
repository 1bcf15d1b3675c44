"""Several bytes of text at once, as one little-endian number, for use in kernels."""

from typing import Any

from llvmlite import ir
from numba import types

from kcfcli.core.lanes.bounds import check_access
from kcfcli.core.lanes.vector import primitive


def _address(context: Any, builder: Any, signature: Any, arguments: Any, word: Any) -> Any:
    text = context.make_array(signature.args[0])(context, builder, arguments[0])
    address = builder.gep(text.data, [arguments[1]])
    check_access(context, builder, text, address, word.width // 8)
    return builder.bitcast(address, word.as_pointer())


@primitive
def load_word(typing: Any, text: Any, at: Any) -> Any:
    """The bytes text[at : at + 8] as a uint64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, ir.IntType(64))
        return builder.load(address, align=1)

    return types.uint64(text, types.intp), generate


@primitive
def store_word(typing: Any, text: Any, at: Any, word: Any) -> Any:
    """Put the bytes of an unsigned integer of any width at text[at]."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, arguments[2].type)
        builder.store(arguments[2], address, align=1)

    return types.void(text, types.intp, word), generate
