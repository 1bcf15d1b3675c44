"""Seeding points, carrying them along the flow, and judging the finished paths."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import prefetch
from kcfcli.core.trajectories.corners import grid_starts
from kcfcli.core.trajectories.pyramid import Levels, Pyramid, level
from kcfcli.core.trajectories.queue import RowQueue
from kcfcli.core.trajectories.settings import HEADER, TrajectorySettings

# Limits on a finished path, in full-resolution pixels.
MIN_SPREAD = math.sqrt(3)
MAX_SPREAD = 50
MAX_JUMP = 20
MAX_JUMP_SHARE = 0.7
MIN_STABILISED_STEP = 1

LOOK_AHEAD = 12  # tracks
DEAD = -1  # In place of a track's level.
MEAN, SPREAD, LENGTH, SCALE, POSITION, SHAPE = (
    *map(HEADER.index, ("mean_x", "var_x", "length", "scale", "x_pos")),
    len(HEADER),
)


class Cohort(NamedTuple):
    """The tracks that end at one frame and pass every test.

    Attributes:
        points: (n, length + 1, 2), in pixels of each track's level.
        levels: (n,).
        heads: (n, header + 2 * length), the start of each row, less frameNum and t_pos.
    """

    points: np.ndarray
    levels: np.ndarray
    heads: np.ndarray


class Tracks:
    """The live tracks of all levels, in the order of their seeding."""

    def __init__(self, levels: Levels, settings: TrajectorySettings) -> None:
        self._levels, self._settings = levels, settings
        self._starts = grid_starts(levels, settings.pitch)
        # Each point is x, y and the stabilised displacement that leaves it.
        self._paths = RowQueue((settings.length + 1, 4), np.float32)
        self._path_levels = RowQueue((), np.int64)
        self._seeded: deque[int] = deque()  # How many tracks each of the last frames started.

    def seed(self, free: np.ndarray | None) -> None:
        """Start a track in each free cell. Call this once a frame, after `advance`."""
        count = 0 if free is None else int(np.count_nonzero(free))
        self._seeded.append(count)
        if count:
            paths, path_levels = self._paths.push(count), self._path_levels.push(count)
            _seed(free, self._starts, self._levels.shapes, self._settings.pitch, paths, path_levels)

    def advance(self, raw: Pyramid, stabilised: Pyramid, free: np.ndarray) -> Cohort:
        """Move every track a step, clear the cells that stay occupied, and return those kept."""
        length, pitch = self._settings.length, self._settings.pitch
        paths, path_levels = self._paths.rows, self._path_levels.rows
        _advance(
            raw, stabilised, np.array(self._seeded), pitch, self._starts, paths, path_levels, free
        )

        ended = self._seeded.popleft() if len(self._seeded) == length else 0
        paths, path_levels = self._paths.pop(ended), self._path_levels.pop(ended)
        heads = np.empty((ended, SHAPE + 2 * length), np.float32)
        kept = _judge(paths, path_levels, self._levels, self._settings.stabilize, heads)
        return Cohort(paths[:kept, :, :2].copy(), path_levels[:kept].copy(), heads[:kept].copy())


@kernel
def _seed(
    free: np.ndarray,
    starts: np.ndarray,
    shapes: np.ndarray,
    pitch: int,
    paths: np.ndarray,
    path_levels: np.ndarray,
) -> None:
    track = 0
    for k in range(len(shapes)):
        columns = shapes[k, 1] // pitch
        for row in range(shapes[k, 0] // pitch):
            for column in range(columns):
                if free[starts[k] + row * columns + column]:
                    paths[track, 0, 0] = column * pitch + pitch // 2
                    paths[track, 0, 1] = row * pitch + pitch // 2
                    path_levels[track] = k
                    track += 1


@kernel
def _advance(
    raw: Pyramid,
    stabilised: Pyramid,
    seeded: np.ndarray,
    pitch: int,
    starts: np.ndarray,
    paths: np.ndarray,
    path_levels: np.ndarray,
    free: np.ndarray,
) -> None:
    stop, cell_side = 0, np.uint32(pitch)
    for cohort in range(len(seeded)):
        start, stop, step = stop, stop + seeded[cohort], len(seeded) - 1 - cohort
        for track in range(start, stop):
            prefetch(paths, track + LOOK_AHEAD, step + 1, 0)
            prefetch(paths, track + LOOK_AHEAD, step, 0)
            k, path = path_levels[track], paths[track]
            if k == DEAD:
                continue
            flow, steady = level(raw, k), level(stabilised, k)
            _, height, width = flow.shape
            column = np.uint32(min(int(np.rint(path[step, 0])), width - 1))
            row = np.uint32(min(int(np.rint(path[step, 1])), height - 1))
            x, y = path[step, 0] + flow[0, row, column], path[step, 1] + flow[1, row, column]
            if not (0 < x < width and 0 < y < height):
                path_levels[track] = DEAD
                continue
            path[step, 2], path[step, 3] = steady[0, row, column], steady[1, row, column]
            path[step + 1, 0], path[step + 1, 1] = x, y
            cell_x, cell_y = np.uint32(x) // cell_side, np.uint32(y) // cell_side
            columns, rows = np.uint32(width) // cell_side, np.uint32(height) // cell_side
            if step + 2 < len(path) and cell_x < columns and cell_y < rows:
                free[starts[k] + np.int64(cell_y * columns + cell_x)] = False


@kernel
def _judge(
    paths: np.ndarray, path_levels: np.ndarray, levels: Levels, stabilize: bool, heads: np.ndarray
) -> int:
    """Move the tracks that pass to the front, fill their heads, and count them."""
    kept = 0
    for track in range(len(paths)):
        k, path = path_levels[track], paths[track]
        if k == DEAD or not _measure(path, levels.scales[k], stabilize, heads[kept]):
            continue
        for axis in range(2):
            position = heads[kept, MEAN + axis] / levels.shapes[0, 1 - axis]
            heads[kept, POSITION + axis] = min(position, 0.999)
            for i in range(len(path)):
                paths[kept, i, axis] = path[i, axis]
        path_levels[kept] = k
        kept += 1
    return kept


@inline
def _measure(path: np.ndarray, scale: float, stabilize: bool, head: np.ndarray) -> bool:
    """Fill in a path's statistics and shape, and say whether it shows real motion."""
    points = len(path)
    for axis in range(2):
        mean = variance = 0.0
        for i in range(points):
            mean += path[i, axis] * scale
        mean /= points
        for i in range(points):
            variance += (path[i, axis] * scale - mean) * (path[i, axis] * scale - mean)
        head[MEAN + axis], head[SPREAD + axis] = mean, math.sqrt(variance / points)
    if not MIN_SPREAD <= max(head[SPREAD], head[SPREAD + 1]) <= MAX_SPREAD:
        return False

    length = longest = shape_length = shape_longest = 0.0
    for i in range(points - 1):
        dx = path[i + 1, 0] * scale - path[i, 0] * scale
        dy = path[i + 1, 1] * scale - path[i, 1] * scale
        step = math.sqrt(dx * dx + dy * dy)
        length, longest = length + step, max(longest, step)
        if stabilize:
            dx, dy = path[i, 2] * scale, path[i, 3] * scale
            step = math.sqrt(dx * dx + dy * dy)
        shape_length, shape_longest = shape_length + step, max(shape_longest, step)
        head[SHAPE + 2 * i], head[SHAPE + 2 * i + 1] = dx, dy
    for i in range(SHAPE, len(head)):
        head[i] /= shape_length
    head[LENGTH], head[SCALE] = length, scale
    jumps = longest > MAX_JUMP and longest > MAX_JUMP_SHARE * length
    return not jumps and not (stabilize and shape_longest <= MIN_STABILISED_STEP)
