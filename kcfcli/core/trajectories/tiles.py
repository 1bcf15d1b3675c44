"""The tiles into which a level is cut, so that a flow can be computed in only some of them."""

import numpy as np

from kcfcli.core.compiled import inline
from kcfcli.core.lanes import LANES

TILE_HEIGHT, TILE_WIDTH = 10, LANES


def new_tiles(height: int, width: int, marked: bool) -> np.ndarray:
    """Return a flag for each tile of an image, with at least a row and a column to spare."""
    return np.full((height // TILE_HEIGHT + 2, width // TILE_WIDTH + 2), marked)


@inline
def is_marked(tiles: np.ndarray, y: int, x: int) -> bool:
    """Whether the tile that holds a pixel is marked."""
    return tiles[np.uint64(y) // np.uint64(TILE_HEIGHT), np.uint64(x) // np.uint64(TILE_WIDTH)]


@inline
def mark(tiles: np.ndarray, top: int, left: int, bottom: int, right: int) -> None:
    """Mark the tiles that a rectangle of pixels touches, its last row and column included."""
    for row in range(max(top, 0) // TILE_HEIGHT, min(bottom // TILE_HEIGHT + 1, len(tiles))):
        for column in range(
            max(left, 0) // TILE_WIDTH, min(right // TILE_WIDTH + 1, tiles.shape[1])
        ):
            tiles[row, column] = True


@inline
def mark_around_tile(tiles: np.ndarray, top: int, left: int, down: int, across: int) -> None:
    """Mark the tile whose first pixel is given, and those within some rows and columns of it."""
    bottom, right = top + TILE_HEIGHT - 1, left + TILE_WIDTH - 1
    mark(tiles, top - down, left - across, bottom + down, right + across)


@inline
def clear(tiles: np.ndarray) -> None:
    for row in range(len(tiles)):
        for column in range(tiles.shape[1]):
            tiles[row, column] = False


@inline
def next_span(tiles: np.ndarray, y: int, x: int, width: int) -> tuple[int, int]:
    """Return the start and stop of the first stretch of marked tiles in row y, from column x on.

    If there is none, the start is not below the stop.
    """
    while x < width and not is_marked(tiles, y, x):
        x += TILE_WIDTH
    stop = x
    while stop < width and is_marked(tiles, y, stop):
        stop += TILE_WIDTH
    return x, min(stop, width)
