"""Frames in, feature rows out, at a cost that hardly depends on the frames' size.

Each frame is shrunk to some 90 pixels a side. The votes of two pairs of frames go into fixed cells,
and after every second pair the patches that move give a row each.
"""

import functools
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from kcfcli.core.lanes import aligned_zeros
from kcfcli.core.trajectories.buffers import Stock
from kcfcli.core.trajectories.extractor import T_POS, Frame, Step
from kcfcli.core.trajectories.grid.cells import VALUES, CellVoter
from kcfcli.core.trajectories.grid.motion import Shape, SmallMotion
from kcfcli.core.trajectories.grid.patches import BLOCKS, LAYOUT, PAIRS, PatchDescriber, Units
from kcfcli.core.trajectories.settings import FAST_STEPS, TrajectorySettings

CELLS = 21 * 16  # in a frame, as nearly as its shape allows
SIDE = 5  # of a cell, in small pixels
FEWEST_CELLS = 2 * BLOCKS + 1  # along the shorter side, however narrow the frame
GAIN = 2.0  # on the flow before it votes, so that HOF takes 0.2 small pixels a step as still


def extract(
    frames: Iterable[Frame], frame_count: int, settings: TrajectorySettings
) -> Iterator[Step]:
    """Yield a step for each frame after the first. Coordinates are in the frames' own pixels.

    Args:
        frames: All of one size, and about FAST_RATE a second.
        frame_count: How many there will be, for t_pos.
    """
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        return
    no_rows = np.empty((0, LAYOUT.row_length), np.float32)
    no_points = np.empty((0, FAST_STEPS + 1, 2), np.float32)
    with _workspace(first.grey.shape, settings.stabilize) as work:
        work.motion.add(first.grey)
        for index, frame in enumerate(frames, start=1):
            work.motion.add(frame.grey)
            grey, flow, camera = work.motion.estimate(frame.people, GAIN)
            pair = (index - 1) % PAIRS
            if pair == 0:
                work.cells.fill(0)
            work.voter.vote(grey, flow, pair, work.cells)
            rows, points = no_rows, no_points
            if pair == PAIRS - 1:
                work.describer.add(work.cells)
                if index >= FAST_STEPS:
                    rows, points = work.describer.describe()
                    rows[:, 0] = frame.number
                    rows[:, T_POS] = min((index - FAST_STEPS / 2) / max(frame_count, 1), 0.999)
            yield Step(frame.number, camera, rows, points)


def warm_up(settings: TrajectorySettings) -> None:
    """Compile the kernels that these settings need, or load them from the cache."""
    noise = np.random.default_rng(0).integers(0, 256, (24, 32), np.uint8)
    scene = np.kron(noise, np.ones((4, 4), np.uint8))
    frames = [Frame(n, scene[:, 2 * n : 2 * n + 96]) for n in range(FAST_STEPS + 1)]
    list(extract(frames, len(frames), settings))


def grid_shape(height: int, width: int) -> Shape:
    """Return the rows and columns of nearly square cells that cover a frame."""
    side = math.sqrt(height * width / CELLS)
    return max(round(height / side), FEWEST_CELLS), max(round(width / side), FEWEST_CELLS)


class _Workspace:
    def __init__(self, source: Shape, stabilize: bool) -> None:
        rows, columns = grid_shape(*source)
        self.motion = SmallMotion(source, (rows * SIDE, columns * SIDE), stabilize)
        self.voter = CellVoter(rows * SIDE, columns * SIDE, SIDE)
        self.cells = aligned_zeros((rows, columns, VALUES))
        units = Units(source[1] / columns, source[0] / rows, SIDE, GAIN)
        self.describer = PatchDescriber(rows, columns, units)


@functools.lru_cache(maxsize=8)
def _stock(source: Shape, stabilize: bool) -> Stock[_Workspace]:
    return Stock(lambda: _Workspace(source, stabilize))


@contextmanager
def _workspace(source: Shape, stabilize: bool) -> Iterator[_Workspace]:
    """Lend a used workspace, as a new one takes as long as a short clip."""
    stock = _stock(source, stabilize)
    work = stock.take()
    yield work
    stock.give_back(work)
