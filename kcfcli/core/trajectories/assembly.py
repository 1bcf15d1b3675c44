"""Putting each kept track's row together, a step at a time."""

from collections.abc import Sequence

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.trajectories.histograms import descriptor_order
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

    Cohorts are known by their step, since in one pair of frames no two take the same. Only the
    present cell of time is kept as sums, which lie together and so are quick to add to.
    """

    def __init__(self, settings: TrajectorySettings) -> None:
        self._span, self._time_cells = settings.length // settings.time_cells, settings.time_cells
        self._order = np.concatenate(descriptor_order(settings.cells)).astype(np.uint32)
        _, *histograms = settings.columns.values()
        columns = np.arange(settings.row_length, dtype=np.uint32)
        self._columns = np.hstack(
            [columns[part].reshape(self._time_cells, -1) for part in histograms]
        )
        self._sums: dict[int, np.ndarray] = {}

    def add(self, visits: Sequence[Visit], descriptors: np.ndarray) -> None:
        """Add the descriptors (n, cells² * CELL) of the next pair of frames' visited points."""
        earlier, self._sums, done = self._sums, {}, 0
        for cohort, step in visits:
            cell, phase = divmod(step, self._span)
            own = descriptors[done : done + len(cohort.rows)]
            done += len(own)
            if cell >= self._time_cells:  # Steps left over after the last cell are not described.
                continue
            sums = np.add(earlier[step - 1], own, out=earlier[step - 1]) if phase else own.copy()
            if phase + 1 < self._span:
                self._sums[step] = sums
            else:
                _average(sums, self._span, self._order, self._columns[cell], cohort.rows)


@kernel
def _average(
    sums: np.ndarray, span: int, order: np.ndarray, columns: np.ndarray, rows: np.ndarray
) -> None:
    share = np.float32(1 / span)
    for track in range(len(rows)):
        for i in range(len(order)):
            rows[track, columns[i]] = sums[track, order[i]] * share
