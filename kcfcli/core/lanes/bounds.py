"""A mode for tests, set by KCF_CHECK_BOUNDS=1, in which a kernel that overruns raises IndexError.

Kernels reach past an array's shape on purpose, into margins and neighbouring rows, so numba's own
check can't serve. The bounds here are those of the buffer that the array is a view of. They are
found as an array enters a kernel, and kept in its `meminfo` field: kernels count no references,
which leaves that field free, and numba copies it to every view.
"""

import os
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, pythonapi
from numpy.lib.array_utils import byte_bounds

CHECK_BOUNDS = os.environ.get("KCF_CHECK_BOUNDS") == "1"

_ADDRESS = cgutils.intp_t
_BOUNDS = ir.ArrayType(_ADDRESS, 2)  # The buffer's first byte, and the one after its last.


def check_access(context: Any, builder: Any, array: Any, address: Any, size: int) -> None:
    """Emit the test that `size` bytes at an address lie in the buffer of an array structure."""
    if not CHECK_BOUNDS or context.enable_nrt:
        return
    bounds = builder.bitcast(array.meminfo, _BOUNDS.as_pointer())
    start = builder.ptrtoint(address, _ADDRESS)
    stop = builder.add(start, _ADDRESS(size))
    with cgutils.if_unlikely(
        builder, builder.call(_overruns(builder.module), [bounds, start, stop])
    ):
        function = f"{context.fndesc.modname}.{context.fndesc.qualname}"
        message = f"{function} reaches outside an array's buffer"
        context.call_conv.return_user_exc(builder, IndexError, (message,))


def _overruns(module: ir.Module) -> ir.Function:
    """Return the test as a function, which compiles sooner than a copy at every access."""
    signature = ir.FunctionType(cgutils.bool_t, [_BOUNDS.as_pointer(), _ADDRESS, _ADDRESS])
    function = cgutils.get_or_insert_function(module, signature, "overruns")
    if function.is_declaration:
        function.linkage = "linkonce_odr"
        function.attributes.add("noinline")
        bounds, start, stop = function.args
        builder = ir.IRBuilder(function.append_basic_block())
        with builder.if_then(cgutils.is_null(builder, bounds)):  # A constant, such as a table.
            builder.ret(cgutils.false_bit)
        low, high = cgutils.unpack_tuple(builder, builder.load(bounds), 2)
        before = builder.icmp_unsigned("<", start, low)
        builder.ret(builder.or_(before, builder.icmp_unsigned(">", stop, high)))
    return function


def buffer_bounds(array: np.ndarray) -> tuple[int, int]:
    """Return the addresses between which the array that this one is a view of lies."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return byte_bounds(array)


def _extend_numba() -> None:
    """Give each array that enters a kernel its bounds, and check plain `array[i, j]` too."""
    from numba.core.boxing import unbox_array
    from numba.np import arrayobj

    def unbox_with_bounds(array_type: Any, given: Any, unboxer: Any) -> Any:
        native = unbox_array(array_type, given, unboxer)
        builder, python = unboxer.builder, unboxer.pyapi
        if unboxer.context.enable_nrt:
            return native
        function = python.unserialize(python.serialize_object(buffer_bounds))
        found = python.call_function_objargs(function, [given])
        bounds = unboxer.unbox(types.UniTuple(types.intp, 2), found).value
        python.decref(function)
        python.decref(found)
        array = unboxer.context.make_array(array_type)(unboxer.context, builder, native.value)
        kept = cgutils.alloca_once_value(builder, bounds)
        array.meminfo = builder.bitcast(kept, array.meminfo.type)
        return pythonapi.NativeValue(array._getvalue(), is_error=native.is_error)

    index = arrayobj.basic_indexing

    def index_with_check(
        context: Any, builder: Any, array_type: Any, array: Any, *rest: Any, **options: Any
    ) -> Any:
        address, shape, strides = index(context, builder, array_type, array, *rest, **options)
        if not shape:  # An element and not a view, which reads nothing yet.
            check_access(
                context, builder, array, address, context.get_abi_sizeof(address.type.pointee)
            )
        return address, shape, strides

    pythonapi._unboxers.functions[types.Array] = unbox_with_bounds
    arrayobj.basic_indexing = index_with_check  # type: ignore[assignment]


if CHECK_BOUNDS:
    _extend_numba()
