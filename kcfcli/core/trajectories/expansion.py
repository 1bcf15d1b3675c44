"""Farnebäck's polynomial expansion: the best quadratic around each pixel, at every level."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import inline, kernel, subroutine
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    floor,
    gather_pairs,
    minimum,
    padded,
    prefetch,
    store,
    to_float,
    to_int,
)
from kcfcli.core.lanes.filters import across, down, even_filter, odd_filter
from kcfcli.core.lanes.native import WIDTH, lane_index, load, splat
from kcfcli.core.trajectories.edges import clamp, mirror, replicate_margins
from kcfcli.core.trajectories.pyramid import Levels, Pyramid, level
from kcfcli.core.trajectories.tiles import new_tiles, next_span

# The planes of an expansion: f(x, y) ≈ c + b_x·x + b_y·y + a_xx·x² + a_yy·y² + a_xy·xy.
B_X, B_Y, A_XX, A_YY, A_XY = range(5)
COEFFICIENTS = 5

RADIUS = 7
SPAN = 2 * RADIUS + 1
RING = (2 * SPAN + 1) * LANES  # The values that `_push_row` keeps of each block of LANES columns.


def gaussian(radius: int, sigma: float) -> np.ndarray:
    """Return the taps at -radius..radius, with sum 1."""
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return taps / taps.sum()


def _fitting_taps() -> list[tuple[float, ...]]:
    """Return the filters, at 0..RADIUS, that give a quadratic's mean, slope and curvature."""
    t, weight = np.arange(-RADIUS, RADIUS + 1), gaussian(RADIUS, 1.5)
    m2, m4 = weight @ t**2, weight @ t**4
    taps = weight, weight * t / m2, weight * (t**2 - m2) / (m4 - m2**2)
    return [tuple(each[RADIUS:].tolist()) for each in taps]


MEAN, SLOPE, CURVATURE = _fitting_taps()


class Filters(NamedTuple):
    """What `expand_level` works with.

    Attributes:
        taps: For each level, those of the blur before resizing, with a zero on each side so that
            `_smooth_columns` can blend two shifted copies.
        radii: Of those blurs.
        rows: Scratch.
        ring: The last SPAN rows of the blurred level.
        everywhere: Tiles that are all marked.
    """

    taps: np.ndarray
    radii: np.ndarray
    rows: np.ndarray
    ring: np.ndarray
    everywhere: np.ndarray


class Expander:
    """Expands grey frames of one size. Not for two threads at once."""

    def __init__(self, levels: Levels) -> None:
        sigmas = (levels.scales.astype(float) - 1) / 2
        radii = np.maximum(np.rint(5 * sigmas).astype(np.int64) // 2, 1)
        taps = np.zeros((len(sigmas), 2 * radii.max() + 3), np.float32)
        for row, radius, sigma in zip(taps, radii, sigmas, strict=True):
            row[1 : 2 * radius + 2] = gaussian(radius, sigma) if sigma else (0.25, 0.5, 0.25)
        height, width = levels.shapes[0].tolist()
        rows = padded((6, width + 2 * radii.max() + 5 * LANES))
        ring = aligned_zeros((width // LANES + 1) * RING)
        self.filters = Filters(taps, radii, rows, ring, new_tiles(height, width, marked=True))

    def expand(self, grey: np.ndarray, expansion: Pyramid) -> None:
        """Fill a pyramid of COEFFICIENTS planes from a padded uint8 frame."""
        _expand(grey, self.filters, expansion)


@kernel
def _expand(grey: np.ndarray, filters: Filters, expansion: Pyramid) -> None:
    for k in range(len(expansion.layout)):
        expand_level(grey, filters, k, filters.everywhere, filters.everywhere, level(expansion, k))


@subroutine
def expand_level(
    grey: np.ndarray,
    filters: Filters,
    k: int,
    tiles: np.ndarray,
    halo: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """Make level k a row at a time, and fit a row as soon as its neighbours exist.

    Only the marked `tiles` are filled. `halo` must mark them and all within RADIUS of them.
    """
    blurred, moments, spare = filters.rows[0], filters.rows[1:4], filters.rows[4:]
    _, height, width = coefficients.shape
    for y in range(-RADIUS, height + RADIUS):
        # A row above or below the level repeats the nearest one.
        nearest, slot = clamp(y, 0, height - 1), (y + RADIUS) % SPAN
        start, stop = next_span(halo, nearest, 0, width)
        if start < stop and (y == -RADIUS or 0 < y < height):
            source_y = (nearest + 0.5) * grey.shape[0] / height - 0.5
            _blur_row(grey, source_y, filters.taps[k], filters.radii[k], spare, blurred, width)
        while start < stop:
            _fit_columns(blurred, filters.ring, slot, start, stop, y >= RADIUS, moments)
            start, stop = next_span(halo, nearest, stop, width)
        if y < RADIUS:
            continue
        for moment in range(3):
            replicate_margins(moments[moment], width)
        start, stop = next_span(tiles, y - RADIUS, 0, width)
        while start < stop:
            _fit_row(moments, coefficients, y - RADIUS, start, stop)
            start, stop = next_span(tiles, y - RADIUS, stop, width)


@inline
def _blur_row(
    grey: np.ndarray,
    source_y: float,
    taps: np.ndarray,
    radius: int,
    spare: np.ndarray,
    out: np.ndarray,
    width: int,
) -> None:
    """One row of a level: the full-size frame blurred (mirrored) and resized bilinearly."""
    full_width = grey.shape[1]
    start = (radius + LANES - 1) // LANES * LANES
    columns = spare[0]
    _smooth_columns(grey, source_y, taps, radius, columns, start)
    for t in range(1, radius + 1):
        columns[start - t] = columns[start + mirror(-t, full_width)]
        columns[start + full_width - 1 + t] = columns[
            start + mirror(full_width - 1 + t, full_width)
        ]

    smooth = out if width == full_width else spare[1]
    for x in range(0, full_width, 4 * WIDTH):
        a = b = c = d = splat(0.0)
        for t in range(2 * radius + 1):
            at, tap = start + x + t - radius, taps[t + 1]
            a += tap * load(columns, at)
            b += tap * load(columns, at + WIDTH)
            c += tap * load(columns, at + 2 * WIDTH)
            d += tap * load(columns, at + 3 * WIDTH)
        _store_four(smooth, x, a, b, c, d)
    if width != full_width:
        for x in range(0, width, WIDTH):
            source_x = (to_float(minimum(lane_index() + x, width - 1)) + 0.5) * (full_width / width)
            source_x -= 0.5
            left = floor(source_x)
            near, far = gather_pairs(smooth, to_int(left))
            store(out, x, near + (source_x - left) * (far - near))


@inline
def _smooth_columns(
    grey: np.ndarray, source_y: float, taps: np.ndarray, radius: int, out: np.ndarray, start: int
) -> None:
    """Blur down the columns at a fractional row, so only the rows that the resize reads."""
    height, width = grey.shape
    top = int(source_y)
    below = np.float32(source_y - top)
    count = 2 * radius + (2 if below > 0 else 1)
    for x in range(0, width, 4 * WIDTH):  # Four sums at once hide the latency of each.
        a = b = c = d = splat(0.0)
        for t in range(count):
            y, tap = mirror(top + t - radius, height), taps[t + 1] + below * (taps[t] - taps[t + 1])
            a += tap * to_float(load(grey, y, x))
            b += tap * to_float(load(grey, y, x + WIDTH))
            c += tap * to_float(load(grey, y, x + 2 * WIDTH))
            d += tap * to_float(load(grey, y, x + 3 * WIDTH))
        _store_four(out, start + x, a, b, c, d)


@inline
def _store_four(row: np.ndarray, x: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    store(row, x, a)
    store(row, x + WIDTH, b)
    store(row, x + 2 * WIDTH, c)
    store(row, x + 3 * WIDTH, d)


@inline
def _push_row(row: np.ndarray, ring: np.ndarray, slot: int, x: int) -> int:
    """Put part of a row in the ring, and return where the last SPAN rows of those columns start.

    Each row is kept twice, SPAN slots apart, so that those rows always lie in order.
    """
    at = x // LANES * RING + x % LANES + slot * LANES
    store(ring, at, load(row, x))
    store(ring, at + SPAN * LANES, load(row, x))
    return at + LANES


@inline
def _fit_columns(
    row: np.ndarray,
    ring: np.ndarray,
    slot: int,
    start: int,
    stop: int,
    is_full: bool,
    moments: np.ndarray,
) -> None:
    """Push a row. With a full ring, fit a mean, slope and curvature down each of its columns."""
    if not is_full:
        for x in range(start, stop, WIDTH):
            _push_row(row, ring, slot, x)
        return
    for x in range(start, stop, WIDTH):
        column = down(SPAN, ring, _push_row(row, ring, slot, x), LANES)
        fits = even_filter(MEAN, column), odd_filter(SLOPE, column), even_filter(CURVATURE, column)
        for moment, fit in enumerate(fits):
            store(moments, moment, x, fit)


@inline
def _fit_row(moments: np.ndarray, coefficients: np.ndarray, y: int, start: int, stop: int) -> None:
    """The same three filters along the row: each coefficient is one product of the two fits."""
    span = y, start, stop
    _filter_row(odd_filter, SLOPE, moments[0], coefficients[B_X], span)
    _filter_row(even_filter, MEAN, moments[1], coefficients[B_Y], span)
    _filter_row(even_filter, CURVATURE, moments[0], coefficients[A_XX], span)
    _filter_row(even_filter, MEAN, moments[2], coefficients[A_YY], span)
    _filter_row(odd_filter, SLOPE, moments[1], coefficients[A_XY], span)


@inline
def _filter_row(
    apply: Callable[..., Lanes],
    taps: tuple[float, ...],
    row: np.ndarray,
    out: np.ndarray,
    span: tuple[int, int, int],
) -> None:
    """A loop for each filter keeps its taps in registers."""
    y, start, stop = span
    for x in range(start, stop, LANES):
        store(out, y, x, apply(taps, across(RADIUS, row, x)))
        prefetch(out, y + 1, x)
