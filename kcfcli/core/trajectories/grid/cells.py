"""The votes of pairs of frames, summed over the square cells of a fixed grid."""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import LANES, load, padded, splat, sqrt, store
from kcfcli.core.trajectories.histograms import STILL
from kcfcli.core.trajectories.votes import spread, vote_row

# A cell holds a histogram as `histograms` lays it out, then the sum of the flow's speed, and
# then the sums of u and v for each pair of frames.
SPEED, FLOW = STILL + 1, STILL + 2
VALUES = 3 * LANES


class CellVoter:
    """Sums votes in frames of one size, which is whole cells. Not for two threads at once."""

    def __init__(self, height: int, width: int, side: int) -> None:
        self._side = side
        self._votes = padded((2, 4 * (width + LANES)))
        self._still = padded((width + LANES,), np.int32)
        self._motion = padded((3, width))
        self._tiles = np.ones(width // LANES + 2, np.bool_)

    def vote(self, grey: np.ndarray, flow: np.ndarray, pair: int, cells: np.ndarray) -> None:
        """Add a padded frame and its flow (2, height, width) to `cells` (rows, columns, VALUES).

        `pair` counts the pairs that the cells already hold.
        """
        scratch = self._tiles, self._votes, self._still, self._motion
        _vote(grey, flow, self._side, FLOW + 2 * pair, *scratch, cells)


@kernel
def _vote(
    grey: np.ndarray,
    flow: np.ndarray,
    side: int,
    flow_at: int,
    tiles: np.ndarray,
    votes: np.ndarray,
    still: np.ndarray,
    motion: np.ndarray,
    cells: np.ndarray,
) -> None:
    width = grey.shape[1]
    for row in range(len(cells)):
        for x in range(0, width, LANES):
            store(still, x, 0)
            for plane in range(3):
                store(motion, plane, x, 0.0)
        for y in range(row * side, (row + 1) * side):
            vote_row(grey, flow, y, tiles, votes, still)
            _add_votes(votes, side, cells[row])
            _add_motion(flow, y, motion)
        for column in range(cells.shape[1]):
            cell = cells[row, column]
            for x in range(column * side, (column + 1) * side):
                cell[STILL] += np.float32(still[np.uint64(x)])
                for plane, at in enumerate((SPEED, flow_at, flow_at + 1)):
                    cell[np.uint64(at)] += motion[plane, np.uint64(x)]


@inline
def _add_votes(votes: np.ndarray, side: int, cells: np.ndarray) -> None:
    for column in range(len(cells)):
        for half in range(2):
            sums = splat(0.0)
            for x in range(column * side, (column + 1) * side):
                sums += spread(votes, half, x & ~3, x & 3)
            store(cells, column, half * LANES, load(cells, column, half * LANES) + sums)


@inline
def _add_motion(flow: np.ndarray, y: int, motion: np.ndarray) -> None:
    """Add a row's speed, u and v to the sums of their columns."""
    for x in range(0, flow.shape[2], LANES):
        u, v = load(flow, 0, y, x), load(flow, 1, y, x)
        for plane, value in enumerate((sqrt(u * u + v * v), u, v)):
            store(motion, plane, x, load(motion, plane, x) + value)
