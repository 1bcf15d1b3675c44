"""Putting each kept track's row together, a step at a time."""

from collections.abc import Sequence

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.trajectories.histograms import CELL, descriptor_order
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.trajectories.tracks import Cohort

# A cohort, and which of its steps it took in some pair of frames.
Visit = tuple[Cohort, int]


def visited_points(visits: Sequence[Visit]) -> tuple[np.ndarray, np.ndarray]:
    """Return where the visiting tracks stood (n, 2), and on which levels (n,)."""
    points = np.concatenate([cohort.points[:, step] for cohort, step in visits])
    return points, np.concatenate([cohort.levels for cohort, _ in visits])


class RowBuilder:
    """Averages the descriptors of each step over the cells of time.

    The sums build up in the rows themselves, in the describer's order until the row is finished.
    """

    def __init__(self, settings: TrajectorySettings) -> None:
        self._span = settings.length // settings.time_cells
        self._described_steps = self._span * settings.time_cells
        self._first, self._step_size = settings.columns["HOG"].start, settings.cells**2 * CELL
        starts = np.arange(settings.time_cells)[:, None] * self._step_size
        parts = [(starts + part).ravel() for part in descriptor_order(settings.cells)]
        self._order = np.concatenate(parts).astype(np.uint32)
        self._spare = np.empty(len(self._order), np.float32)

    def add(self, visits: Sequence[Visit], descriptors: np.ndarray) -> None:
        """Add the descriptors (n, cells², CELL) of the visited points."""
        descriptors, done = descriptors.reshape(-1, self._step_size), 0
        for cohort, step in visits:
            if step < self._described_steps:
                column = self._first + step // self._span * self._step_size
                _accumulate(descriptors, done, cohort.rows, column)
            done += len(cohort.rows)

    def finish(self, cohort: Cohort) -> None:
        """Turn the sums of a cohort's rows into the histograms of a line."""
        _arrange(cohort.rows, self._first, self._order, self._span, self._spare)


@kernel
def _accumulate(descriptors: np.ndarray, first: int, rows: np.ndarray, column: int) -> None:
    for track in range(len(rows)):
        sums, values = rows[track, column:], descriptors[first + track]
        for i in range(len(values)):
            sums[i] += values[i]


@kernel
def _arrange(rows: np.ndarray, first: int, order: np.ndarray, span: int, spare: np.ndarray) -> None:
    share = np.float32(1 / span)
    for track in range(len(rows)):
        histograms = rows[track, first:]
        for i in range(len(order)):
            spare[i] = histograms[i] * share
        for i in range(len(order)):
            histograms[i] = spare[order[i]]
