"""The 5×5 median filter, as a sorting network that neighbouring rows share."""

import numpy as np

from kcfcli.core.compiled import inline
from kcfcli.core.lanes import Lanes, merge, reinterpret, store, where
from kcfcli.core.lanes.native import WIDTH, lane_index, load
from kcfcli.core.trajectories.edges import clamp, replicate_margins

BAND = 32  # Rows filtered down one column before the next, so that they stay in cache.


@inline
def median_filter(image: np.ndarray, out: np.ndarray) -> None:
    """Filter a padded image, which is spoiled. The margins of `out` stay zero.

    Rows y and y + 1 share four of their five sorted rows. Of those 20 values only the middle six
    can be the median of 25, and with the fifth row they leave the median of 11.
    """
    height, width = out.shape
    for y in range(height):
        for x in range(0, width, WIDTH):
            store(image, y, x, reinterpret(_flip(reinterpret(load(image, y, x)))))
        replicate_margins(image[y], width)
    for top in range(0, height, BAND):
        for x in range(0, width, WIDTH):
            inside = lane_index() + x < width
            first = _sorted_row(image, top - 2, x, height)
            centre = _sorted_row(image, top, x, height)
            upper = merge(_sorted_row(image, top - 1, x, height), centre)
            fourth = _sorted_row(image, top + 1, x, height)
            for y in range(top, min(top + BAND, height), 2):
                next_centre = _sorted_row(image, y + 2, x, height)
                lower = merge(fourth, next_centre)
                fourth = _sorted_row(image, y + 3, x, height)
                middle = merge(upper, lower)[7:13]
                store(out, y, x, where(inside, _median(middle, first), 0.0))
                if y + 1 < height:
                    store(out, y + 1, x, where(inside, _median(middle, fourth), 0.0))
                first, centre, upper = centre, next_centre, lower


@inline
def _median(six: tuple[Lanes, ...], five: tuple[Lanes, ...]) -> Lanes:
    return reinterpret(_flip(merge(six, five)[5]))


@inline
def _sorted_row(image: np.ndarray, y: int, x: int, height: int) -> tuple[Lanes, ...]:
    y = clamp(y, 0, height - 1)
    a, b = reinterpret(load(image, y, x - 2)), reinterpret(load(image, y, x - 1))
    c = reinterpret(load(image, y, x))
    d, e = reinterpret(load(image, y, x + 1)), reinterpret(load(image, y, x + 2))
    return merge(merge(merge((a,), (b,)), (c,)), merge((d,), (e,)))


@inline
def _flip(bits: Lanes) -> Lanes:
    """Make floats' bits sort as the floats do, or undo that. Integers compare twice as fast."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)
