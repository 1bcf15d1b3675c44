"""Farnebäck's optical flow between two expansions, coarse to fine."""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import (
    LANES,
    floor,
    lane,
    lane_index,
    load,
    maximum,
    minimum,
    pick,
    store,
    to_float,
    to_int,
)
from kcfcli.core.trajectories.edges import replicate_margins
from kcfcli.core.trajectories.median import median_filter
from kcfcli.core.trajectories.pyramid import SCALE_STEP, Levels, Pyramid, level, new_pyramid
from kcfcli.core.trajectories.refinement import BAND, RADIUS, Blocks, new_blocks, refine_band

REFINEMENTS = 2


class FlowSolver:
    """Finds the flow between expansions of one size. Not for two threads at once."""

    def __init__(self, levels: Levels) -> None:
        self._rough = new_pyramid(levels, 2)
        self._rough.layout[:, 0] = self._rough.layout[0, 0]  # One level is in use at a time.
        self._blocks = tuple(new_blocks(levels.shapes[0, 1]) for _ in range(REFINEMENTS))

    def solve(self, previous: Pyramid, current: Pyramid, flow: Pyramid) -> None:
        """Fill the planes u and v of `flow`, in pixels of each level."""
        _solve(previous, current, self._blocks, self._rough, flow)


@kernel
def _solve(
    previous: Pyramid, current: Pyramid, blocks: tuple[Blocks, ...], rough: Pyramid, flow: Pyramid
) -> None:
    coarsest = len(flow.layout) - 1
    for k in range(coarsest, -1, -1):
        first, second, field = level(previous, k), level(current, k), level(rough, k)
        coarse, gain = level(flow, min(k + 1, coarsest)), SCALE_STEP if k < coarsest else 0.0
        height, width = field.shape[1:]
        # Each refinement trails the last by two bands, while their rows are still in cache.
        for lead in range(-BAND, height + 2 * BAND * (len(blocks) - 1), BAND):
            for y in range(max(lead + RADIUS, 0), min(lead + RADIUS + BAND, height)):
                _enlarge_row(coarse, gain, field, y)
            for refinement in range(len(blocks)):
                top = lead - 2 * BAND * refinement
                if -BAND <= top < height:
                    refine_band(first, second, field, top, blocks[refinement])
        for axis in range(2):
            for y in range(height):
                replicate_margins(field[axis, y], width)
            median_filter(field[axis], level(flow, k)[axis])


@inline
def _enlarge_row(coarse: np.ndarray, gain: float, field: np.ndarray, y: int) -> None:
    """Start a row from the coarser level's flow, resized bilinearly and times `gain`."""
    _, coarse_height, coarse_width = coarse.shape
    _, height, width = field.shape
    if gain == 0:
        for x in range(0, width, LANES):
            store(field, 0, y, x, 0.0)
            store(field, 1, y, x, 0.0)
        return
    source_y = max((y + 0.5) * coarse_height / height - 0.5, 0.0)
    above = int(source_y)
    below, lower = min(above + 1, coarse_height - 1), source_y - above
    for x in range(0, width, LANES):
        source_x = (to_float(lane_index() + x) + 0.5) * (coarse_width / width) - 0.5
        source_x = minimum(maximum(source_x, 0.0), coarse_width - 1)
        left = to_int(source_x)
        start, right = lane(left, 0), source_x - floor(source_x)
        for axis in range(2):
            source = (gain * (1 - lower)) * load(coarse, axis, above, start)
            source += (gain * lower) * load(coarse, axis, below, start)
            near = pick(source, left - start)
            far = pick(source, minimum(left + 1, coarse_width - 1) - start)
            store(field, axis, y, x, near + right * (far - near))
