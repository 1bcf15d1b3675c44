"""The 5×5 median filter, as a sorting network that neighbouring rows share."""

import numpy as np

from kcfcli.core.compiled import inline
from kcfcli.core.lanes import LANES, Lanes, lane_index, load, merge, store, where
from kcfcli.core.trajectories.edges import clamp

BAND = 32  # Rows filtered down one column before the next, so that they stay in cache.


@inline
def median_filter(image: np.ndarray, out: np.ndarray) -> None:
    """Filter an image whose margins repeat its edge pixels. Those of `out` stay zero.

    Rows y and y + 1 share four of their five sorted rows. Of those 20 values only the middle six
    can be the median of 25, and with the fifth row they leave the median of 11.
    """
    height, width = out.shape
    for top in range(0, height, BAND):
        for x in range(0, width, LANES):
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
                store(out, y, x, where(inside, merge(middle, first)[5], 0.0))
                if y + 1 < height:
                    store(out, y + 1, x, where(inside, merge(middle, fourth)[5], 0.0))
                first, centre, upper = centre, next_centre, lower


@inline
def _sorted_row(image: np.ndarray, y: int, x: int, height: int) -> tuple[Lanes, ...]:
    y = clamp(y, 0, height - 1)
    a, b, c = load(image, y, x - 2), load(image, y, x - 1), load(image, y, x)
    d, e = load(image, y, x + 1), load(image, y, x + 2)
    return merge(merge(merge((a,), (b,)), (c,)), merge((d,), (e,)))
