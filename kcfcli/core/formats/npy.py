"""Two-dimensional .npy files, written and read a few rows at a time."""

from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from kcfcli.core.errors import KcfError, unreadable


class NpyWriter:
    """Appends rows to a seekable stream. The file is valid after `finish`."""

    def __init__(self, stream: BinaryIO, width: int, dtype: DTypeLike = np.float32) -> None:
        self._stream, self._width, self._dtype = stream, width, np.dtype(dtype)
        self.count = 0
        self._write_header()

    def write(self, rows: np.ndarray) -> None:
        """Append (n, width) rows."""
        self._stream.write(np.ascontiguousarray(rows, self._dtype).data)
        self.count += len(rows)

    def finish(self, transposed: bool = False) -> None:
        """With `transposed`, the same bytes are an array of (width, count), in Fortran's order."""
        # NumPy pads the header so that the number of rows can grow in place.
        self._stream.seek(0)
        self._write_header(transposed)

    def _write_header(self, transposed: bool = False) -> None:
        descr, shape = npy.dtype_to_descr(self._dtype), (self.count, self._width)
        shape = shape[::-1] if transposed else shape
        header = {"descr": descr, "fortran_order": transposed, "shape": shape}
        npy.write_array_header_1_0(self._stream, header)


def write_npy(stream: BinaryIO, array: np.ndarray) -> None:
    """Write a whole array. Unlike `numpy.save`, this goes through the stream's own `write`."""
    npy.write_array_header_1_0(stream, npy.header_data_from_array_1_0(array))
    stream.write(array.tobytes())


def open_npy(path: Path) -> np.memmap:
    """Map the array at `path`, without reading it."""
    try:
        return npy.open_memmap(path, mode="r")
    except OSError as error:
        raise unreadable(path, error) from error
    except (ValueError, SyntaxError, TokenError) as error:
        raise KcfError(f"{path} is cut short, or is not a NumPy array file.") from error


def read_npy(path: Path, block_rows: int) -> Iterator[np.ndarray]:
    """The rows at `path`, in blocks."""
    for start in range(0, len(open_npy(path)), block_rows):
        # Mapping anew for each block lets go of the pages already read.
        yield np.array(open_npy(path)[start : start + block_rows], order="C")
