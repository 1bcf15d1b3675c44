"""One target's results in all frames, as arrays that hindsight can revise."""

from typing import Self

import numpy as np

from kcfcli.core.tracking.box import Box, Result, Status

ABSENT, LOST, INTERPOLATED, TRACKED = range(4)  # A track is absent before its start.
CODES: dict[Status, int] = {"lost": LOST, "interpolated": INTERPOLATED, "tracked": TRACKED}
STATUSES = {code: status for status, code in CODES.items()}


class Track:
    """A row for each of `length` frames.

    Attributes:
        boxes: x, y, w, h.
        scores: The chance that the box is on its target.
        statuses: ABSENT, LOST, INTERPOLATED or TRACKED.
        given: Whether a mark decides the row, so that it must not change.
    """

    def __init__(self, length: int) -> None:
        self.boxes, self.scores = np.zeros((length, 4)), np.zeros(length)
        self.statuses, self.given = np.zeros(length, np.int8), np.zeros(length, bool)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, row: int) -> Result | None:
        status = STATUSES.get(self.statuses.item(row))
        return status and Result(Box(*self.boxes[row].tolist()), self.scores.item(row), status)

    def __setitem__(self, row: int, result: Result) -> None:
        self.boxes[row], self.scores[row] = result.box, result.score
        self.statuses[row] = CODES[result.status]

    @property
    def tracked(self) -> np.ndarray:
        """Whether the target was seen, for each row."""
        return self.statuses == TRACKED

    def pieces(self) -> list[range]:
        """Return the stretches in which the target is tracked without a leap."""
        tracked = self.tracked
        joined = tracked[1:] & tracked[:-1]
        joined[joined] = ~_are_apart(self.boxes[1:][joined], self.boxes[:-1][joined])
        starts = np.flatnonzero(tracked & ~np.append(False, joined))
        stops = np.flatnonzero(tracked & ~np.append(joined, False)) + 1
        return list(map(range, starts.tolist(), stops.tolist()))

    def leaps(self, before: int, after: int) -> bool:
        """Say whether the boxes of two rows are too far apart for one step."""
        return bool(_are_apart(self.boxes[before], self.boxes[after]))

    def resized(self, length: int) -> Self:
        """Return a copy that is cut short, or padded with absent rows."""
        copy = type(self)(length)
        for name, values in vars(self).items():
            getattr(copy, name)[: len(self)] = values[:length]
        return copy

    def part(self, start: int, stop: int) -> Self:
        """Return a view of some rows, which changes this track if it is changed."""
        part = type(self)(0)
        vars(part).update({name: values[start:stop] for name, values in vars(self).items()})
        return part

    def adopt(self, other: Self, rows: np.ndarray) -> None:
        """Take some rows, by their indices, from another track."""
        rows = rows[~self.given[rows]]
        self.boxes[rows], self.scores[rows] = other.boxes[rows], other.scores[rows]
        self.statuses[rows] = other.statuses[rows]

    def disown(self, rows: np.ndarray) -> None:
        """Call some rows lost, by their indices."""
        rows = rows[~self.given[rows]]
        self.statuses[rows], self.scores[rows] = LOST, np.minimum(self.scores[rows], 0.1)


def _are_apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    steps = first[..., :2] + first[..., 2:] / 2 - second[..., :2] - second[..., 2:] / 2
    return (abs(steps) > (first[..., 2:] + second[..., 2:]) / 2).any(axis=-1)


def stretches(flags: np.ndarray) -> list[range]:
    """Return the runs of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(map(range, edges[::2], edges[1::2]))
