"""Farnebäck's optical flow between two expansions, coarse to fine."""

from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import inline, kernel, subroutine
from kcfcli.core.lanes import padded, pick, prefetch, store
from kcfcli.core.lanes.native import WIDTH, load, splat
from kcfcli.core.trajectories.equations import edge_trust
from kcfcli.core.trajectories.median import median_filter
from kcfcli.core.trajectories.pyramid import SCALE_STEP, Levels, Pyramid, level, overlaid
from kcfcli.core.trajectories.refinement import BAND, RADIUS, Scratch, new_scratch, refine_band
from kcfcli.core.trajectories.tiles import is_marked, new_tiles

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


class Solver(NamedTuple):
    """What `solve_level` works with.

    Attributes:
        step: The ratio of each level's size to the next one's.
        rough: The flow before its median is taken.
        everywhere: Tiles that are all marked.
    """

    columns: Columns
    step: np.float32
    scratch: tuple[Scratch, ...]
    rough: Pyramid
    everywhere: np.ndarray


class FlowSolver:
    """Finds the flow between expansions of one size. Not for two threads at once.

    Args:
        step: The ratio of each level's size to the next one's, from 1 to 2.
        refinements: How many to make on each level.
    """

    def __init__(
        self, levels: Levels, step: float | np.float32 = SCALE_STEP, refinements: int = REFINEMENTS
    ) -> None:
        height, width = levels.shapes[0].tolist()
        self.solver = Solver(
            _tabulate(levels.shapes[:, 1].tolist()),
            np.float32(step),
            tuple(new_scratch(width) for _ in range(refinements)),
            overlaid(levels, 2),
            new_tiles(height, width, marked=True),
        )

    def solve(self, previous: Pyramid, current: Pyramid, flow: Pyramid) -> None:
        """Fill the planes u and v of `flow`, in pixels of each level."""
        _solve(previous, current, self.solver, flow)


def _tabulate(widths: list[int]) -> Columns:
    shape, x = (len(widths), widths[0] + WIDTH), np.arange(widths[0] + WIDTH)
    columns = Columns(padded(shape), padded(shape, np.int32), padded(shape))
    for k, (width, coarse_width) in enumerate(zip(widths, [*widths[1:], 1], strict=True)):
        columns.trust[k, :width] = edge_trust(x[:width], width)
        source = np.clip((x + 0.5) * coarse_width / width - 0.5, 0, coarse_width - 1)
        columns.right[k], columns.left[k] = np.modf(source)
    return columns


@kernel
def _solve(previous: Pyramid, current: Pyramid, solver: Solver, flow: Pyramid) -> None:
    for k in range(len(flow.layout) - 1, -1, -1):
        solve_level(level(previous, k), level(current, k), solver, solver.everywhere, flow, k)


@subroutine
def solve_level(
    first: np.ndarray, second: np.ndarray, solver: Solver, tiles: np.ndarray, flow: Pyramid, k: int
) -> None:
    """Fill the marked tiles of level k of `flow`, starting from its level k + 1.

    Around those tiles, `solver.rough` must already hold a good flow.
    """
    columns, scratch, field = solver.columns, solver.scratch, level(solver.rough, k)
    _, height, width = field.shape
    # Each refinement trails the last by two bands, while their rows are still in cache.
    for lead in range(-BAND, height + 2 * BAND * (len(scratch) - 1), BAND):
        for y in range(max(lead + RADIUS, 0), min(lead + RADIUS + BAND, height)):
            if k + 1 < len(flow.layout):
                coarse = level(flow, k + 1)
                _enlarge_row(
                    coarse, solver.step, columns.left[k], columns.right[k], tiles, field, y
                )
                continue
            for x in range(0, width, WIDTH):
                if is_marked(tiles, y, x):
                    store(field, 0, y, x, splat(0.0))
                    store(field, 1, y, x, splat(0.0))
        for refinement in range(len(scratch)):
            top = lead - 2 * BAND * refinement
            if -BAND <= top < height:
                refine_band(first, second, field, top, tiles, columns.trust[k], scratch[refinement])
    median_filter(field, tiles, level(flow, k))


@inline
def _enlarge_row(
    coarse: np.ndarray,
    step: float,
    left: np.ndarray,
    right: np.ndarray,
    tiles: np.ndarray,
    field: np.ndarray,
    y: int,
) -> None:
    """Start a row from the coarser level's flow, resized bilinearly and in this level's pixels."""
    coarse_height, (_, height, width) = coarse.shape[1], field.shape
    source_y = max((y + 0.5) * coarse_height / height - 0.5, 0.0)
    above = int(source_y)
    below, lower = min(above + 1, coarse_height - 1), source_y - above
    for x in range(0, width, WIDTH):
        if not is_marked(tiles, y, x):
            continue
        start = left[np.uint64(x)]
        sources, share = load(left, x) - start, load(right, x)
        for axis in range(2):
            source = (step * (1 - lower)) * load(coarse, axis, above, start)
            source += (step * lower) * load(coarse, axis, below, start)
            prefetch(coarse, axis, below + 2, start)
            near, far = pick(source, sources), pick(source, sources + 1)
            store(field, axis, y, x, near + share * (far - near))
