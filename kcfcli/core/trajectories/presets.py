"""Telling which preset made some rows, since feature files don't record it.

A fast row's path has FAST_STEPS straight stretches, and is cut into more steps than that. So two
steps that lie within one stretch are equal, as the steps of a tracked point are only by chance.
"""

import numpy as np

from kcfcli.core.trajectories.settings import FAST_STEPS, TrajectorySettings

LAYOUT = TrajectorySettings()
EQUAL, UNEQUAL = 1e-5, 1e-3  # of a path's length; the gap allows for rounding


def preset_of(rows: np.ndarray) -> str | None:
    """Return the preset that made (n, values) rows, or None if their paths don't tell."""
    if rows.shape[1] != LAYOUT.row_length:
        return "exact"
    steps = rows[:, LAYOUT.columns["Trajectory"]].reshape(-1, LAYOUT.length, 2)
    bends = np.abs(np.diff(steps, axis=1)).max(axis=(0, 2), initial=0)
    first = np.arange(LAYOUT.length - 1)
    starts_in = first * FAST_STEPS // LAYOUT.length
    ends_in = ((first + 2) * FAST_STEPS - 1) // LAYOUT.length
    within_stretches = bends[starts_in == ends_in].max()
    if within_stretches > UNEQUAL:
        return "exact"
    return "fast" if within_stretches < EQUAL and bends.max() > UNEQUAL else None
