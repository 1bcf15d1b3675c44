"""Putting each kept track's row together, a step at a time."""

from collections import deque
from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.trajectories.histograms import CELL, descriptor_order
from kcfcli.core.trajectories.queue import RowQueue
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.trajectories.tracks import Cohort


class Visits(NamedTuple):
    """Where the kept tracks stood when they took one pair of frames' step, oldest track first."""

    points: np.ndarray
    levels: np.ndarray
    steps: np.ndarray


class Itinerary:
    """The kept tracks whose earlier steps are still to be described."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._points = RowQueue((length + 1, 2), np.float32)
        self._levels = RowQueue((), np.int64)
        self._sizes: deque[int] = deque()

    def add(self, cohort: Cohort) -> None:
        self._sizes.append(len(cohort.levels))
        self._points.push(len(cohort.levels))[:] = cohort.points
        self._levels.push(len(cohort.levels))[:] = cohort.levels

    def pop(self) -> Visits:
        """Return the visits in the oldest cohort's last step, and drop that cohort."""
        last = self._length - 1
        steps = np.arange(last, last - len(self._sizes), -1).repeat(self._sizes)
        visits = Visits(self._points.rows[np.arange(len(steps)), steps], self._levels.rows, steps)
        size = self._sizes.popleft()
        self._points.pop(size)
        self._levels.pop(size)
        return visits


class RowBuilder:
    """Averages the descriptors of each step over the cells of time."""

    def __init__(self, settings: TrajectorySettings) -> None:
        self._span = settings.length // settings.time_cells
        step_size = settings.cells**2 * CELL
        self._sums = RowQueue((settings.time_cells, step_size), np.float32)
        starts = np.arange(settings.time_cells)[:, None] * step_size
        parts = [(starts + part).ravel() for part in descriptor_order(settings.cells)]
        self._order = np.concatenate(parts).astype(np.uint32)

    def add(self, descriptors: np.ndarray, steps: np.ndarray) -> None:
        """Add the descriptors (n, cells², CELL) of one `Visits`."""
        self._sums.push(len(steps) - len(self._sums.rows))
        _accumulate(
            descriptors.reshape(-1, self._sums.rows.shape[2]), steps, self._span, self._sums.rows
        )

    def pop(self, heads: np.ndarray) -> np.ndarray:
        """Return the whole rows of the oldest tracks, given how they start."""
        rows = np.empty((len(heads), heads.shape[1] + len(self._order)), np.float32)
        sums = self._sums.pop(len(heads)).reshape(-1, len(self._order))
        _arrange(heads, sums, self._order, self._span, rows)
        return rows


@kernel
def _accumulate(descriptors: np.ndarray, steps: np.ndarray, span: int, sums: np.ndarray) -> None:
    for track in range(len(steps)):
        cell = steps[track] // span
        if cell < sums.shape[1]:  # Steps left over after the last cell are not described.
            for i in range(sums.shape[2]):
                sums[track, cell, i] += descriptors[track, i]


@kernel
def _arrange(
    heads: np.ndarray, sums: np.ndarray, order: np.ndarray, span: int, rows: np.ndarray
) -> None:
    share = np.float32(1 / span)
    for track in range(len(rows)):
        for i in range(heads.shape[1]):
            rows[track, i] = heads[track, i]
        histograms = rows[track, heads.shape[1] :]
        for i in range(len(order)):
            histograms[i] = sums[track, order[i]] * share
