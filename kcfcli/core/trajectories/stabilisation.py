"""The stabilised flow: from the previous frame to the current one warped back by the homography."""

from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import LANES, highest, load, maximum, splat, store
from kcfcli.core.trajectories import still_camera
from kcfcli.core.trajectories.camera import warp_back
from kcfcli.core.trajectories.expansion import COEFFICIENTS, Expander, Filters, expand_level
from kcfcli.core.trajectories.expansion import RADIUS as FIT_RADIUS
from kcfcli.core.trajectories.flow import FlowSolver, Solver, solve_level
from kcfcli.core.trajectories.pyramid import (
    Levels,
    Pyramid,
    finest,
    level,
    new_pyramid,
    overlaid,
    view_level,
)
from kcfcli.core.trajectories.refinement import RADIUS as WINDOW_RADIUS
from kcfcli.core.trajectories.tiles import (
    TILE_HEIGHT,
    TILE_WIDTH,
    clear,
    is_marked,
    mark_around_tile,
    new_tiles,
)

OVERSHOOT = 4  # How much further than the subtracted flow a refinement may look, in pixels.


class _Scratch(NamedTuple):
    """The arrays that `_stabilise` works in.

    Attributes:
        expansion: Of the warped frame, a level at a time. Under a still camera it is zero outside
            the tiles in use, so that a stray flow never reads an earlier frame's values.
        is_zero: (1,), whether it is so.
        tiles: Those to compute at the present level, and those of the next finer one.
        reach: The tiles that the computed ones read, and those that their expansion reads.
        excess: For each full-size tile, how far the warp's change is over its share.
    """

    expansion: Pyramid
    is_zero: np.ndarray
    tiles: np.ndarray
    reach: np.ndarray
    excess: np.ndarray


class Stabiliser:
    """Finds the stabilised flow between frames of one size. Not for two threads at once."""

    def __init__(self, levels: Levels, expander: Expander, solver: FlowSolver) -> None:
        height, width = levels.shapes[0].tolist()
        self._filters, self._solver = expander.filters, solver.solver
        self._warped = view_level(new_pyramid(finest(levels), 1, np.uint8), 0)[0]
        tiles = new_tiles(height, width, marked=False)
        self._scratch = _Scratch(
            overlaid(levels, COEFFICIENTS),
            np.array([True]),
            np.array([tiles, tiles]),
            np.array([tiles, tiles]),
            tiles.astype(np.float32),
        )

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
    coarsest, everywhere = len(out.layout) - 1, solver.everywhere
    if not still_camera.applies(homography, current.shape):
        for k in range(coarsest, -1, -1):
            second = level(scratch.expansion, k)
            expand_level(warped, filters, k, everywhere, everywhere, second)
            solve_level(level(expansion, k), second, solver, everywhere, out, k)
        scratch.is_zero[0] = False
        return
    if not scratch.is_zero[0]:
        for at in range(0, len(scratch.expansion.memory), LANES):
            store(scratch.expansion.memory, at, 0.0)
        scratch.is_zero[0] = True
    still_camera.measure_warp(previous, current, warped, scratch.excess)
    clear(scratch.tiles[coarsest % 2])
    for k in range(coarsest, -1, -1):
        first_flow, flow, second = level(raw, k), level(out, k), level(scratch.expansion, k)
        scale = current.shape[1] / flow.shape[2]
        camera = still_camera.camera_motion(homography, scale)
        tiles, finer_tiles = scratch.tiles[k % 2], scratch.tiles[1 - k % 2]
        read, halo = scratch.reach[0], scratch.reach[1]
        clear(finer_tiles)
        still_camera.subtract_camera(first_flow, camera, flow)
        still_camera.mark_warped(scratch.excess, current.shape, flow.shape[1:], tiles)
        still_camera.mark_border(flow, scale, tiles)
        if not _mark_reach(tiles, flow, read, halo):
            continue
        _copy(flow, read, level(solver.rough, k))
        expand_level(warped, filters, k, read, halo, second)
        solve_level(level(expansion, k), second, solver, tiles, out, k)
        _zero(read, second)
        if k > 0:
            still_camera.mark_differences(first_flow, camera, flow, tiles, solver.step, finer_tiles)


@inline
def _mark_reach(tiles: np.ndarray, flow: np.ndarray, read: np.ndarray, halo: np.ndarray) -> bool:
    """Mark what the marked tiles' flow reads, and what is near that; False if there are none."""
    _, height, width = flow.shape
    found = False
    clear(read)
    clear(halo)
    for top in range(0, height, TILE_HEIGHT):
        for x in range(0, width, TILE_WIDTH):
            if is_marked(tiles, top, x):
                u = v = splat(0.0)
                for y in range(top, min(top + TILE_HEIGHT, height)):
                    u = maximum(abs(load(flow, 0, y, x)), u)
                    v = maximum(abs(load(flow, 1, y, x)), v)
                across = WINDOW_RADIUS + OVERSHOOT + int(highest(u))
                down = WINDOW_RADIUS + OVERSHOOT + int(highest(v))
                mark_around_tile(read, top, x, down, across)
                found = True
    for top in range(0, height, TILE_HEIGHT):
        for x in range(0, width, TILE_WIDTH):
            if is_marked(read, top, x):
                mark_around_tile(halo, top, x, FIT_RADIUS, FIT_RADIUS)
    return found


@inline
def _copy(flow: np.ndarray, tiles: np.ndarray, out: np.ndarray) -> None:
    _, height, width = out.shape
    for y in range(height):
        for x in range(0, width, LANES):
            if is_marked(tiles, y, x):
                store(out, 0, y, x, load(flow, 0, y, x))
                store(out, 1, y, x, load(flow, 1, y, x))


@inline
def _zero(tiles: np.ndarray, expansion: np.ndarray) -> None:
    _, height, width = expansion.shape
    for y in range(height):
        for x in range(0, width, LANES):
            if is_marked(tiles, y, x):
                for plane in range(COEFFICIENTS):
                    store(expansion, plane, y, x, 0.0)
