"""Bilinear sampling of 16 neighbouring pixels, each at its own displacement.

Gathering four corners lane by lane is slow. But displacements vary little along a row, so a 3×3
window of whole loads around one lane's displacement usually holds the corners of every lane. The
caller adds up windows until no lane is pending.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from kcfcli.core.compiled import inline
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    lane,
    load,
    mask_bits,
    maximum,
    rint,
    to_float,
    to_int,
    where,
)

# The first column, the three rows and the weights of columns and of rows.
Window = tuple[int, tuple[int, ...], tuple[Lanes, ...], tuple[Lanes, ...]]


@inline
def next_window(
    pending: Lanes, x: int, y: int, u: Lanes, v: Lanes, height: int
) -> tuple[Window, Lanes]:
    """Return a window that serves at least one pending lane, and the lanes left pending.

    Lane i is to be read at (x + i + u, y + v), which must be inside the image if it is pending.
    """
    bits = mask_bits(pending)
    chosen = (trailing_zeros((bits | bits << LANES) >> LANES // 2) + LANES // 2) % LANES
    shift_x, shift_y = lane(to_int(rint(u)), chosen), lane(to_int(rint(v)), chosen)
    dx, dy = u - shift_x, v - shift_y
    served = pending & (maximum(abs(dx), abs(dy)) <= 1)
    rows = (max(y + shift_y - 1, 0), y + shift_y, min(y + shift_y + 1, height - 1))
    window = (x + shift_x - 1, rows, _tent(dx, served), _tent(dy, served))
    return window, pending & ~served


@inline
def _tent(offset: Lanes, served: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    offset = where(served, offset, 0.0)
    return maximum(-offset, 0.0), where(served, 1 - abs(offset), 0.0), maximum(offset, 0.0)


@inline
def add_window(total: Lanes, image: np.ndarray, window: Window) -> Lanes:
    """Add the samples of the lanes that a window serves."""
    x, rows, across, down = window
    for j in range(3):
        row = across[0] * to_float(load(image, rows[j], x))
        row += across[1] * to_float(load(image, rows[j], x + 1))
        row += across[2] * to_float(load(image, rows[j], x + 2))
        total += down[j] * row
    return total
