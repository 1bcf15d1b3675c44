"""The decorators that compile our kernels with numba."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core import compiler, compiler_machinery, lowering, typed_passes

from kcfcli.core.kernel_cache import cached


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point that releases the GIL and works only in the arrays it is given."""
    dispatcher = _compile(function, nogil=True, _nrt=False)
    dispatcher.get_call_template = _refuse_call
    return cached(dispatcher)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a step into each kernel that calls it. Python can't call it."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True, _nrt=False)


def subroutine(function: Callable[..., Any]) -> Any:
    """Like `inline`, for a long step: one copy serves all callers, which compiles sooner."""
    return _compile(function, forceinline=False, no_cpython_wrapper=True, _nrt=False)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # NumPy's error model drops the zero test from every division.
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(function, pipeline_class=_Compiler, **options)


def _refuse_call(*_: Any) -> None:
    """The cache keeps a kernel in a form that can't be linked into another."""
    raise TypeError("Only Python can call a @kernel; move its body to a @subroutine.")


class _AlignedLower(lowering.Lower):
    """Aligns the stack, or spilled vectors straddle cache lines and pages in some runs."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.alignstack = 64
        self.function.attributes.add("nounwind")  # llvmlite passes over a set with no member.


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _AlignedLowering(typed_passes.NativeLowering):
    _name = "aligned_lowering"
    lowering_class = _AlignedLower


class _Compiler(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_AlignedLowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
