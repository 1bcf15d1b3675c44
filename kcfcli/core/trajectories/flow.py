"""Farnebäck's optical flow between two expansions, coarse to fine."""

from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import padded, pick, store
from kcfcli.core.lanes.native import WIDTH, load, splat
from kcfcli.core.trajectories.median import median_filter
from kcfcli.core.trajectories.pyramid import SCALE_STEP, Levels, Part, Pyramid, level, new_pyramid
from kcfcli.core.trajectories.refinement import (
    BAND,
    RADIUS,
    Scratch,
    edge_trust,
    new_scratch,
    refine_band,
)

REFINEMENTS = 2


class Columns(NamedTuple):
    """Tables (levels, width) for the columns of each level.

    Attributes:
        trust: The weight of its equations.
        left: The column of the next coarser level on its left.
        right: The share of the one after that.
    """

    trust: np.ndarray
    left: np.ndarray
    right: np.ndarray


class FlowSolver:
    """Finds the flow between expansions of one size. Not for two threads at once.

    Args:
        step: The ratio of each level's size to the next one's, from 1 to 2.
    """

    def __init__(self, levels: Levels, step: float = SCALE_STEP) -> None:
        self._step = np.float32(step)
        self._rough = new_pyramid(levels, 2)
        self._rough.layout[:, 0] = self._rough.layout[0, 0]  # One level is in use at a time.
        widths = levels.shapes[:, 1].tolist()
        self._columns = _tabulate(widths)
        self._scratch = tuple(new_scratch(widths[0]) for _ in range(REFINEMENTS))

    def solve(
        self, previous: Pyramid, current: Pyramid, flow: Pyramid, part: Part | None = None
    ) -> None:
        """Fill the planes u and v of `flow`, in pixels of each level. Coarser parts come first."""
        start, stop = part or (0, len(flow.layout))
        work = self._columns, self._step, self._scratch, self._rough
        _solve(previous, current, *work, flow, start, stop)


def _tabulate(widths: list[int]) -> Columns:
    shape, x = (len(widths), widths[0] + WIDTH), np.arange(widths[0] + WIDTH)
    columns = Columns(padded(shape), padded(shape, np.int32), padded(shape))
    for k, (width, coarse_width) in enumerate(zip(widths, [*widths[1:], 1], strict=True)):
        columns.trust[k, :width] = edge_trust(x[:width], width)
        source = np.clip((x + 0.5) * coarse_width / width - 0.5, 0, coarse_width - 1)
        columns.right[k], columns.left[k] = np.modf(source)
    return columns


@kernel
def _solve(
    previous: Pyramid,
    current: Pyramid,
    columns: Columns,
    step: float,
    scratch: tuple[Scratch, ...],
    rough: Pyramid,
    flow: Pyramid,
    start: int,
    stop: int,
) -> None:
    coarsest = len(flow.layout) - 1
    for k in range(stop - 1, start - 1, -1):
        first, second, field = level(previous, k), level(current, k), level(rough, k)
        _, height, width = field.shape
        # Each refinement trails the last by two bands, while their rows are still in cache.
        for lead in range(-BAND, height + 2 * BAND * (len(scratch) - 1), BAND):
            for y in range(max(lead + RADIUS, 0), min(lead + RADIUS + BAND, height)):
                if k < coarsest:
                    coarse = level(flow, k + 1)
                    _enlarge_row(coarse, step, columns.left[k], columns.right[k], field, y)
                else:
                    for x in range(0, width, WIDTH):
                        store(field, 0, y, x, splat(0.0))
                        store(field, 1, y, x, splat(0.0))
            for refinement in range(len(scratch)):
                top = lead - 2 * BAND * refinement
                if -BAND <= top < height:
                    refine_band(first, second, field, top, columns.trust[k], scratch[refinement])
        for axis in range(2):
            median_filter(field[axis], level(flow, k)[axis])


@inline
def _enlarge_row(
    coarse: np.ndarray, step: float, left: np.ndarray, right: np.ndarray, field: np.ndarray, y: int
) -> None:
    """Start a row from the coarser level's flow, resized bilinearly and in this level's pixels."""
    coarse_height, (_, height, width) = coarse.shape[1], field.shape
    source_y = max((y + 0.5) * coarse_height / height - 0.5, 0.0)
    above = int(source_y)
    below, lower = min(above + 1, coarse_height - 1), source_y - above
    for x in range(0, width, WIDTH):
        start = left[np.uint64(x)]
        sources, share = load(left, x) - start, load(right, x)
        for axis in range(2):
            source = (step * (1 - lower)) * load(coarse, axis, above, start)
            source += (step * lower) * load(coarse, axis, below, start)
            near, far = pick(source, sources), pick(source, sources + 1)
            store(field, axis, y, x, near + share * (far - near))
