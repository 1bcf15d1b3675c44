"""Locate the maximum of a response between its samples."""

from typing import NamedTuple

import numpy as np


class Peak(NamedTuple):
    """A response's greatest sample, and its offset in samples from index `size // 2`."""

    height: float
    x: float
    y: float


def vertex(before: float, middle: float, after: float) -> float:
    """Return where the parabola through three samples peaks, from -0.5 to 0.5."""
    curvature = 2 * middle - before - after
    return min(max(0.5 * (after - before) / curvature, -0.5), 0.5) if curvature > 0 else 0.0


def find_peak(response: np.ndarray) -> Peak:
    """Return the peak of a periodic response. A featureless response peaks in the middle."""
    rows, columns = response.shape
    y, x = divmod(int(response.argmax()), columns)
    at = response.item
    height = at(y, x)
    if height - at(rows // 2, columns // 2) < 1e-5:
        y, x = rows // 2, columns // 2
    return Peak(
        height,
        x - columns // 2 + vertex(at(y, x - 1), height, at(y, (x + 1) % columns)),
        y - rows // 2 + vertex(at(y - 1, x), height, at((y + 1) % rows, x)),
    )
