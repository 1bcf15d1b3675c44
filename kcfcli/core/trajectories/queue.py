"""A first-in, first-out queue of array rows that kernels can work on in place."""

import numpy as np
from numpy.typing import DTypeLike


class RowQueue:
    """Rows of one shape. A view of them stays readable after later pushes and pops."""

    def __init__(self, row_shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._memory = np.zeros((0, *row_shape), dtype)
        self._head = self._tail = 0

    @property
    def rows(self) -> np.ndarray:
        """The rows, oldest first."""
        return self._memory[self._head : self._tail]

    def push(self, count: int) -> np.ndarray:
        """Append rows of zeros, and return them."""
        if self._tail + count > len(self._memory):
            rows = self.rows
            self._memory = np.zeros((2 * (len(rows) + count), *rows.shape[1:]), rows.dtype)
            self._memory[: len(rows)] = rows
            self._head, self._tail = 0, len(rows)
        self._tail += count
        return self._memory[self._tail - count : self._tail]

    def pop(self, count: int) -> np.ndarray:
        """Remove the oldest rows, and return them."""
        self._head += count
        return self._memory[self._head - count : self._head]
