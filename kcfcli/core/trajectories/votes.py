"""Each pixel's votes for orientations in HOG, HOF, MBHx and MBHy.

A vector is shared between the two nearest of 8 bins, of which one is even and one odd. So a pixel
has four votes in a pair of descriptors, and these are stored side by side.
"""

import numpy as np

from kcfcli.core import lanes
from kcfcli.core.compiled import inline
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    maximum,
    minimum,
    pick,
    prefetch,
    reinterpret,
    sqrt,
    store,
    to_float,
    transpose_fours,
    where,
)
from kcfcli.core.lanes.native import WIDTH, lane_index, load, splat
from kcfcli.core.trajectories.edges import mirror

STILL_SPEED = 0.4
# The original's polynomial for arctan on 0..1, in bins.
ARCTAN = (
    np.array([0.9997878412794807, -0.3258083974640975, 0.1555786518463281, -0.04432655554792128])
    * 4
    / np.pi
)
TAG = 3  # The last two bits of a vote say which of the four even, or odd, bins it is for.

Votes = tuple[Lanes, Lanes]


@inline
def vote_row(
    image: np.ndarray,
    field: np.ndarray,
    y: int,
    tiles: np.ndarray,
    votes: np.ndarray,
    still: np.ndarray,
) -> None:
    """Fill `votes` (2, 4 * width) under the marked tiles, and count still pixels by column."""
    height, width = image.shape
    rows = mirror(y - 1, height), y, mirror(y + 1, height)
    for x in range(0, width, WIDTH):
        if tiles[x // LANES]:
            prefetch(image, y + 3, x)
            u, v = load(field, 0, y, x), load(field, 1, y, x)
            speed = sqrt(u * u + v * v)
            moving = _share(u, v, where(speed <= STILL_SPEED, 0.0, speed))
            _store_votes(_gradient(image, rows, x), moving, votes, 0, x)
            store(still, x, load(still, x) + where(speed <= STILL_SPEED, splat(1), 0))
    for x in range(0, width, WIDTH):
        if tiles[x // LANES]:
            for axis in range(2):
                prefetch(field, axis, y + 3, x)
            _store_votes(_gradient(field[0], rows, x), _gradient(field[1], rows, x), votes, 1, x)


@inline
def spread(votes: np.ndarray, pair: int, four: int, i: int) -> Lanes:
    """The 16 bins of a pair for pixel `four + i`, where `four` is a multiple of 4 and i below 4."""
    at = four // WIDTH * 4 * WIDTH + i * WIDTH + four % WIDTH
    bins = lanes.lane_index()
    repeated = reinterpret(pick(lanes.load(votes, pair, at), bins & 3))
    return reinterpret(where(repeated & TAG == bins >> 2, repeated & ~TAG, 0))


@inline
def _gradient(image: np.ndarray, rows: tuple[int, int, int], x: int) -> Votes:
    above, y, below = rows
    inner = (lane_index() + x > 0) & (lane_index() + x < image.shape[1] - 1)
    p = where(inner, to_float(load(image, y, x + 1) - load(image, y, x - 1)), 0.0)
    q = to_float(load(image, below, x) - load(image, above, x))
    return _share(p, q, sqrt(p * p + q * q))


@inline
def _share(p: Lanes, q: Lanes, magnitude: Lanes) -> Votes:
    """Split a magnitude between the axis nearest to (p, q), and the diagonal of its quadrant."""
    c = minimum(abs(p), abs(q)) / maximum(maximum(abs(p), 1e-16), abs(q))
    c2 = c * c
    odd = magnitude * c * (ARCTAN[0] + c2 * ARCTAN[1] + c2 * c2 * (ARCTAN[2] + c2 * ARCTAN[3]))
    left, up = reinterpret(p) >> 31, reinterpret(q) >> 31  # all ones where negative
    axis = where(abs(q) > abs(p), up & 2 | 1, left & 2)
    diagonal = up & 2 | (left ^ up) & 1
    return _tagged(magnitude - odd, axis), _tagged(odd, diagonal)


@inline
def _tagged(vote: Lanes, tag: Lanes) -> Lanes:
    return reinterpret(reinterpret(vote) & ~TAG | tag)


@inline
def _store_votes(first: Votes, second: Votes, votes: np.ndarray, pair: int, x: int) -> None:
    for i, values in enumerate(transpose_fours(first + second)):
        store(votes, pair, 4 * x + i * WIDTH, values)
