"""Reading beyond the edge of an image."""

from typing import TypeVar

import numpy as np

from kcfcli.core.compiled import inline
from kcfcli.core.lanes import LANES, store

Number = TypeVar("Number", int, float)


@inline
def clamp(value: Number, low: Number, high: Number) -> Number:
    return low if value < low else high if value > high else value


@inline
def mirror(index: int, size: int) -> int:
    """Reflect an index about the edge pixels: -1 reads 1, and `size` reads `size - 2`."""
    while size > 1 and not 0 <= index < size:
        index = -index if index < 0 else 2 * (size - 1) - index
    return index if size > 1 else 0


@inline
def replicate_margins(row: np.ndarray, width: int) -> None:
    """Repeat the first and last pixel of a row through its margins."""
    store(row, -LANES, row[0])
    store(row, width, row[width - 1])


@inline
def mirror_margins(row: np.ndarray, width: int) -> None:
    """Reflect one pixel into each margin of a row."""
    store(row, -LANES, row[mirror(-1, width)])
    store(row, width, row[mirror(width, width)])
