"""Pickle trackers, whose arrays are views of each other and have margins that kernels read."""

import io
import pickle
from typing import Any, Literal

import numpy as np

CACHE_LINE = 64  # bytes


def pickled(value: object) -> bytes:
    """Return what `pickle.loads` takes. NumPy's own pickling would make each view a bare copy."""
    stream = io.BytesIO()
    _Pickler(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue()


def _aligned(
    data: bytes, dtype: np.dtype, shape: tuple[int, ...], order: Literal["C", "F"], phase: int
) -> np.ndarray:
    """Return an array that starts where the original did within a cache line, for speed."""
    memory = np.zeros(len(data) + CACHE_LINE, np.uint8)
    start = (phase - memory.ctypes.data) % CACHE_LINE
    memory[start : start + len(data)] = np.frombuffer(data, np.uint8)
    return np.ndarray(shape, dtype, memory, start, order=order)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return NotImplemented
        if not isinstance(value.base, np.ndarray):
            order: Literal["C", "F"] = "F" if np.isfortran(value) else "C"
            phase = value.ctypes.data % CACHE_LINE
            return _aligned, (value.tobytes(order), value.dtype, value.shape, order, phase)
        offset = value.ctypes.data - value.base.ctypes.data
        return np.ndarray, (value.shape, value.dtype, value.base, offset, value.strides)
