"""Two-dimensional .npy files, written and read a few rows at a time."""

from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from kcfcli.core.errors import KcfError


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

    def finish(self) -> None:
        # NumPy pads the header so that the number of rows can grow in place.
        self._stream.seek(0)
        self._write_header()

    def _write_header(self) -> None:
        shape = (self.count, self._width)
        header = {"descr": self._dtype.str, "fortran_order": False, "shape": shape}
        npy.write_array_header_1_0(self._stream, header)


def open_npy(path: Path) -> np.memmap:
    """Map the table of floats at `path`, without reading it."""
    try:
        table = npy.open_memmap(path, mode="r")
    except OSError as error:
        raise KcfError(f"{path}: can't be read: {error.strerror}.") from error
    except (ValueError, SyntaxError, TokenError) as error:
        raise KcfError(f"{path}: is cut short, or is not a NumPy array file.") from error
    if table.ndim != 2 or table.dtype.kind != "f":
        raise KcfError(
            f"{path}: holds {table.dtype} of shape {table.shape}, and not rows of features."
        )
    return table


def read_npy(path: Path, block_rows: int) -> Iterator[np.ndarray]:
    """The rows at `path`, as float32 blocks."""
    for start in range(0, len(open_npy(path)), block_rows):
        # Mapping anew for each block lets go of the pages already read.
        yield np.array(open_npy(path)[start : start + block_rows], np.float32, order="C")
