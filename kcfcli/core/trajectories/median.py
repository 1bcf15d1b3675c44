"""The 5×5 median filter, as a sorting network that neighbouring rows share."""

import numpy as np

from kcfcli.core.compiled import inline
from kcfcli.core.lanes import Lanes, merge, reinterpret, store, where
from kcfcli.core.lanes.native import WIDTH, lane_index, load
from kcfcli.core.trajectories.edges import clamp, replicate_margins
from kcfcli.core.trajectories.tiles import TILE_HEIGHT, is_marked

BAND = 4 * TILE_HEIGHT  # Rows filtered down one column before the next, so that they stay in cache.
RADIUS = 2


@inline
def median_filter(planes: np.ndarray, tiles: np.ndarray, out: np.ndarray) -> None:
    """Filter the marked tiles of padded planes, which are spoiled. The margins of `out` stay 0."""
    count, height, width = out.shape
    for plane in range(count):
        image, flipped = planes[plane], 0
        for band in range(0, height, BAND):
            end = min(band + BAND, height)
            for y in range(flipped, min(end + RADIUS, height)):
                for x in range(0, width, WIDTH):
                    store(image, y, x, reinterpret(_flip(reinterpret(load(image, y, x)))))
                replicate_margins(image[y], width)
            flipped = end + RADIUS
            for x in range(0, width, WIDTH):
                top = band
                while top < end:
                    bottom = top
                    while bottom < end and is_marked(tiles, bottom, x):
                        bottom += TILE_HEIGHT
                    if bottom > top:
                        _filter_column(image, top, min(bottom, end), x, out[plane])
                    top = bottom + TILE_HEIGHT


@inline
def _filter_column(image: np.ndarray, top: int, bottom: int, x: int, out: np.ndarray) -> None:
    """Filter the rows from `top` to before `bottom` in a column WIDTH pixels wide.

    Rows y and y + 1 share four of their five sorted rows. Of those 20 values only the middle six
    can be the median of 25, and with the fifth row they leave the median of 11.
    """
    height, width = out.shape
    inside = lane_index() + x < width
    first = _sorted_row(image, top - 2, x, height)
    centre = _sorted_row(image, top, x, height)
    upper = merge(_sorted_row(image, top - 1, x, height), centre)
    fourth = _sorted_row(image, top + 1, x, height)
    for y in range(top, bottom, 2):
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
