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
BATCH = 256  # rows. Fewer would spend their time in calls, and more in faulting fresh pages in.
X_POS = HEADER.index("x_pos")
MASS, SUMS, SQUARES, FRAME = 0, 1, 3, 5  # in a placer's state

Placed = tuple[np.ndarray, np.ndarray]  # rows, and their (n, PLACES) places


class Placer:
    """Gives rows back with their places, which are known once their frame is complete.

    Rows come in frame order. How they are split among calls changes nothing. A frameNum lower than
    the one before starts a new clip.
    """

    def __init__(self) -> None:
        self._held: list[np.ndarray] = []
        self._count = 0
        self._state = np.zeros(FRAME + 1)

    def add(self, rows: np.ndarray) -> Placed | None:
        """Take some rows. Once BATCH are held, return those of the frames before the last."""
        if len(rows):
            self._held.append(np.array(rows, np.float32, order="C"))
            self._count += len(rows)
        if self._count < BATCH or self._held[0][0, 0] == self._held[-1][-1, 0]:
            return None
        rows = self._taken()
        last_frame = np.flatnonzero(rows[:, 0] != rows[-1, 0])[-1] + 1
        self._held, self._count = [rows[last_frame:]], len(rows) - last_frame
        return self._placed(rows[:last_frame])

    def flush(self) -> Placed | None:
        """Return the rows still held, taking the last frame as complete."""
        return self._placed(self._taken()) if self._held else None

    def _taken(self) -> np.ndarray:
        held, self._held, self._count = self._held, [], 0
        return np.concatenate(held) if len(held) > 1 else held[0]

    def _placed(self, rows: np.ndarray) -> Placed:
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
