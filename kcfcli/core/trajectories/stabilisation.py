"""The stabilised flow: from the previous frame to the current one warped back by the homography."""

from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import LANES, load, store
from kcfcli.core.trajectories import still_camera
from kcfcli.core.trajectories.camera import warp_back
from kcfcli.core.trajectories.expansion import COEFFICIENTS, Expander, Filters, expand_level
from kcfcli.core.trajectories.flow import FlowSolver, Solver, solve_level
from kcfcli.core.trajectories.pyramid import (
    Levels,
    Pyramid,
    level,
    new_pyramid,
    overlaid,
    view_level,
)
from kcfcli.core.trajectories.tiles import any_marked, clear, new_tiles


class _Scratch(NamedTuple):
    """The arrays that `_stabilise` works in.

    Attributes:
        expansion: Of the warped frame, a level at a time.
        tiles: Those to compute at the present level, and those of the next finer one.
        excess: For each full-size tile, how far the warp's change is over its share.
    """

    expansion: Pyramid
    tiles: np.ndarray
    excess: np.ndarray


class Stabiliser:
    """Finds the stabilised flow between frames of one size. Not for two threads at once."""

    def __init__(self, levels: Levels, expander: Expander, solver: FlowSolver) -> None:
        height, width = levels.shapes[0].tolist()
        self._filters, self._solver = expander.filters, solver.solver
        finest = Levels(levels.scales[:1], levels.shapes[:1])
        self._warped = view_level(new_pyramid(finest, 1, np.uint8), 0)[0]
        tiles = new_tiles(height, width, marked=False)
        expansion = overlaid(levels, COEFFICIENTS)
        self._scratch = _Scratch(expansion, np.array([tiles, tiles]), tiles.astype(np.float32))

    def stabilise(
        self,
        previous: np.ndarray,
        current: np.ndarray,
        expansion: Pyramid,
        raw: Pyramid,
        homography: np.ndarray,
        out: Pyramid,
    ) -> None:
        """Fill `out`, given two padded uint8 frames, the first's expansion and their flow."""
        warp_back(previous, current, homography, self._warped)
        frames = previous, current, self._warped
        _stabilise(
            *frames, expansion, raw, homography, self._filters, self._solver, self._scratch, out
        )


@kernel
def _stabilise(
    previous: np.ndarray,
    current: np.ndarray,
    warped: np.ndarray,
    expansion: Pyramid,
    raw: Pyramid,
    homography: np.ndarray,
    filters: Filters,
    solver: Solver,
    scratch: _Scratch,
    out: Pyramid,
) -> None:
    is_still, coarsest = still_camera.applies(homography, current.shape), len(out.layout) - 1
    if is_still:
        still_camera.measure_warp(previous, current, warped, scratch.excess)
        clear(scratch.tiles[coarsest % 2])
    for k in range(coarsest, -1, -1):
        first_flow, flow = level(raw, k), level(out, k)
        scale = current.shape[1] / flow.shape[2]
        camera = still_camera.camera_motion(homography, scale)
        tiles, finer_tiles = scratch.tiles[k % 2], scratch.tiles[1 - k % 2]
        clear(finer_tiles)
        if is_still:
            still_camera.subtract_camera(first_flow, camera, flow)
            still_camera.mark_warped(scratch.excess, current.shape, flow.shape[1:], tiles)
            still_camera.mark_border(flow, scale, tiles)
            if not any_marked(tiles, flow.shape[1:]):
                continue
            _copy(flow, level(solver.rough, k))
        else:
            tiles = solver.everywhere
        second = level(scratch.expansion, k)
        expand_level(warped, filters, k, second)
        solve_level(level(expansion, k), second, solver, tiles, out, k)
        if is_still and k > 0:
            still_camera.mark_differences(first_flow, camera, flow, tiles, solver.step, finer_tiles)


@inline
def _copy(flow: np.ndarray, out: np.ndarray) -> None:
    _, height, width = out.shape
    for y in range(height):
        for x in range(0, width, LANES):
            store(out, 0, y, x, load(flow, 0, y, x))
            store(out, 1, y, x, load(flow, 1, y, x))
