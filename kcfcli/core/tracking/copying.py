"""Pickle trackers, whose arrays are views of each other and have margins that kernels read."""

import io
import pickle
from typing import Any

import numpy as np


def pickled(value: object) -> bytes:
    """Return what `pickle.loads` takes. NumPy's own pickling would make each view a bare copy."""
    stream = io.BytesIO()
    _Pickler(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not (isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray)):
            return NotImplemented
        offset = value.ctypes.data - value.base.ctypes.data
        return np.ndarray, (value.shape, value.dtype, value.base, offset, value.strides)
