"""A first-in, first-out queue of array rows that kernels can work on in place."""

import numpy as np
from numpy.typing import DTypeLike

SLACK = 1.3  # The rows move back to the start when they have drifted this far.


class RowQueue:
    """Rows of one shape. A view of them is good until the next push."""

    def __init__(self, row_shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._memory = np.zeros((0, *row_shape), dtype)
        self._head = self._tail = 0

    @property
    def rows(self) -> np.ndarray:
        """The rows, oldest first."""
        return self._memory[self._head : self._tail]

    def push(self, count: int) -> np.ndarray:
        """Append rows, and return them to be filled."""
        rows = self.rows
        needed = len(rows) + count
        if self._tail + count > min(SLACK * needed, len(self._memory)):
            if SLACK * needed > len(self._memory):  # Pages that are never used cost nothing.
                self._memory = np.empty((3 * needed, *rows.shape[1:]), rows.dtype)
            # Flat, because NumPy then moves overlapping memory without a copy between.
            self._memory.reshape(-1)[: rows.size] = rows.reshape(-1)
            self._head, self._tail = 0, len(rows)
        self._tail += count
        return self._memory[self._tail - count : self._tail]

    def pop(self, count: int) -> np.ndarray:
        """Remove the oldest rows, and return them."""
        self._head += count
        return self._memory[self._head - count : self._head]
