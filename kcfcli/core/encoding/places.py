"""Where each row lies: in the picture, and among the motion around it.

A row's place is four numbers that are joined to each of its descriptors:

    4 (x_pos - ½),   4 (y_pos - ½),   (x_pos - mean x) / (deviation x + SLACK),   the same for y

The mean and deviation are over the rows that have ended so far, its own frame's included, each
weighed by exp(-frames since / MEMORY). So a place depends on the last second or two alone, and a
window of a long video holds nearly the same places as that window cut out as a clip.
"""

import math

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.trajectories.settings import HEADER

PLACES = 4
PLACE_PARITY = (-1, 1, -1, 1)  # what a left-right mirror multiplies them by
MEMORY = 15  # frames
SLACK = 0.02
X_POS = HEADER.index("x_pos")
MASS, SUMS, SQUARES, FRAME = 0, 1, 3, 5  # in a placer's state

Placed = tuple[np.ndarray, np.ndarray]  # rows, and their (n, PLACES) places


class Placer:
    """Gives rows back with their places, as soon as their frame is complete.

    Rows come in frame order. How they are split among calls changes nothing. A frameNum lower than
    the one before starts a new clip.
    """

    def __init__(self) -> None:
        self._held: list[np.ndarray] = []
        self._state = np.zeros(FRAME + 1)

    def add(self, rows: np.ndarray) -> Placed | None:
        """Take some rows, and return those of the frames before the last."""
        if not len(rows):
            return None
        others = np.flatnonzero(rows[:, 0] != rows[-1, 0])
        last_frame = others[-1] + 1 if len(others) else 0
        if last_frame:
            self._held.append(rows[:last_frame])
        is_same_frame = self._held and self._held[-1][-1, 0] == rows[-1, 0]
        placed = None if is_same_frame else self.flush()
        self._held.append(rows[last_frame:].copy())
        return placed

    def flush(self) -> Placed | None:
        """Return the rows still held, taking their frame as complete."""
        if not self._held:
            return None
        rows = np.concatenate(self._held) if len(self._held) > 1 else self._held[0]
        rows, self._held = np.require(rows, np.float32, ["C", "W"]), []
        places = np.empty((len(rows), PLACES), np.float32)
        _place(rows, self._state, places)
        return rows, places


@kernel
def _place(rows: np.ndarray, state: np.ndarray, places: np.ndarray) -> None:
    start = 0
    while start < len(rows):
        frame, stop = rows[start, 0], start + 1
        while stop < len(rows) and rows[stop, 0] == frame:
            stop += 1
        kept = math.exp((state[FRAME] - frame) / MEMORY) if frame >= state[FRAME] else 0.0
        state[FRAME], state[MASS] = frame, kept * state[MASS] + (stop - start)
        for axis in range(2):
            sums, squares = kept * state[SUMS + axis], kept * state[SQUARES + axis]
            for i in range(start, stop):
                position = np.float64(rows[i, X_POS + axis])
                sums, squares = sums + position, squares + position * position
            state[SUMS + axis], state[SQUARES + axis] = sums, squares
            mean = sums / state[MASS]
            deviation = math.sqrt(max(squares / state[MASS] - mean * mean, 0.0))
            for i in range(start, stop):
                places[i, axis] = 4 * (rows[i, X_POS + axis] - 0.5)
                places[i, 2 + axis] = (rows[i, X_POS + axis] - mean) / (deviation + SLACK)
        start = stop
