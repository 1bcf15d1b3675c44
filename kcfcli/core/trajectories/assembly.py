"""Putting each kept track's row together, a step at a time."""

from collections.abc import Sequence

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.trajectories.histograms import descriptor_order
from kcfcli.core.trajectories.memory import is_large
from kcfcli.core.trajectories.pyramid import Levels
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.trajectories.tracks import Cohort

MOST_SHORT_STEPS = 8  # In a cell of time that 16 bits sum precisely enough.

# A cohort, and which of its steps it took in some pair of frames.
Visit = tuple[Cohort, int]


def visited_points(visits: Sequence[Visit]) -> tuple[np.ndarray, np.ndarray]:
    """Return where the visiting tracks stood (n, 2), and on which levels (n,)."""
    points = np.concatenate([cohort.points[:, step] for cohort, step in visits])
    return points, np.concatenate([cohort.levels for cohort, _ in visits])


class RowBuilder:
    """Averages the descriptors of each step over the cells of time.

    Cohorts are known by their step, since in one pair of frames no two take the same. Each holds
    sums for just the cells of time that it has reached, and gets its rows only when it ends.

    In large frames with most tracks kept, these sums take hundreds of megabytes. There they are
    16-bit whole numbers, whose rounding moves an average by about 0.00001.

    Attributes:
        dtype: Of the descriptors that `add` takes.
        scale: By which those must have been multiplied.
    """

    def __init__(self, levels: Levels, settings: TrajectorySettings) -> None:
        self._span, self._time_cells = settings.length // settings.time_cells, settings.time_cells
        is_short = is_large(levels, settings) and self._span <= MOST_SHORT_STEPS
        self.dtype = np.uint16 if is_short else np.float32
        self.scale = float((2**16 - 1) // self._span) if is_short else 1.0
        self._order = np.concatenate(descriptor_order(settings.cells)).astype(np.uint32)
        _, *histograms = settings.columns.values()
        columns = np.arange(settings.row_length, dtype=np.uint32)
        self._columns = np.hstack(
            [columns[part].reshape(self._time_cells, -1) for part in histograms]
        )
        self._row_length, self._last_step = settings.row_length, settings.length - 1
        self._sums: dict[int, list[np.ndarray]] = {}

    def add(self, visits: Sequence[Visit], descriptors: np.ndarray) -> None:
        """Add the descriptors (n, cells² * CELL) of the next pair of frames' visited points."""
        earlier, self._sums, done = self._sums, {}, 0
        for cohort, step in visits:
            cell, phase = divmod(step, self._span)
            own = descriptors[done : done + len(cohort.levels)]
            done += len(own)
            sums = self._sums[step] = earlier[step - 1] if step else []
            if cell >= self._time_cells:  # Steps left over after the last cell are not described.
                continue
            if phase:
                sums[cell] += own
            else:
                sums.append(own.copy())

    def finish(self, ended: Cohort) -> np.ndarray:
        """Return the rows of the cohort that took its last step in the pair just added."""
        rows = np.empty((len(ended.heads), self._row_length), np.float32)
        rows[:, : ended.heads.shape[1]] = ended.heads
        for cell, sums in enumerate(self._sums.pop(self._last_step, [])):
            _average(sums, self._span * self.scale, self._order, self._columns[cell], rows)
        return rows


@kernel
def _average(
    sums: np.ndarray, divisor: float, order: np.ndarray, columns: np.ndarray, rows: np.ndarray
) -> None:
    share = np.float32(1 / divisor)
    for track in range(len(rows)):
        for i in range(len(order)):
            rows[track, columns[i]] = np.float32(sums[track, order[i]]) * share
