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
    to_float,
    where,
)
from kcfcli.core.trajectories.edges import clamp

# The first column, the three rows and the weights of columns and of rows.
Window = tuple[int, tuple[int, ...], tuple[Lanes, ...], tuple[Lanes, ...]]


@inline
def place_window(
    pending: Lanes,
    x: int,
    y: int,
    u: Lanes,
    v: Lanes,
    near_u: float,
    near_v: float,
    height: int,
    width: int,
) -> tuple[Window, Lanes]:
    """Return the window around one displacement, and the pending lanes that it doesn't serve.

    Lane i is to be read at (x + i + u, y + v), which must be inside the image if it is pending.
    """
    shift_x = clamp(round(near_u), 1 - LANES - x, width - 1 - x)
    shift_y = clamp(round(near_v), -y, height - 1 - y)
    dx, dy = u - shift_x, v - shift_y
    served = pending & (maximum(abs(dx), abs(dy)) <= 1)
    rows = (max(y + shift_y - 1, 0), y + shift_y, min(y + shift_y + 1, height - 1))
    window = (x + shift_x - 1, rows, _tent(dx, served), _tent(dy, served))
    return window, pending & ~served


@inline
def pending_shift(pending: Lanes, u: Lanes, v: Lanes) -> tuple[float, float]:
    """The displacement of the first pending lane."""
    chosen = trailing_zeros(mask_bits(pending))
    return lane(u, chosen), lane(v, chosen)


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
