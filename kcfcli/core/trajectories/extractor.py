"""Frames in, feature rows out.

Four stages run as a chain of generators. The first and third hold nearly all the work and run on
the thread pool, and since no stage's result depends on timing, neither do the rows.

1. Estimate the motion of each pair of frames.
2. Advance the tracks, in order.
3. Describe a pair's patches, once every track through it has been kept or rejected.
4. Assemble the rows, in order.

Most tracks are rejected. Stage 3 therefore waits `length` frames and describes only the others.
"""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.threads import Workers
from kcfcli.core.trajectories.assembly import RowBuilder, Visit, visited_points
from kcfcli.core.trajectories.buffers import Buffers
from kcfcli.core.trajectories.histograms import Describer
from kcfcli.core.trajectories.memory import affordable_threads, spare_pairs
from kcfcli.core.trajectories.motion import Frame, Motion, MotionEstimator, SharedFrame
from kcfcli.core.trajectories.packing import Packed
from kcfcli.core.trajectories.pyramid import Levels, Pyramid, plan_levels
from kcfcli.core.trajectories.settings import HEADER, TrajectorySettings
from kcfcli.core.trajectories.tracks import Cohort, Tracks

__all__ = ["Frame", "Step", "extract", "warm_up"]

T_POS = HEADER.index("t_pos")


class Step(NamedTuple):
    """What ends at one frame.

    Attributes:
        number: The frame's number.
        homography: (3, 3), from the previous frame to this one.
        rows: float32 (n, row_length), a row for each trajectory.
        points: float32 (n, length + 1, 2), their positions in full-resolution pixels.
    """

    number: int
    homography: np.ndarray
    rows: np.ndarray
    points: np.ndarray


def extract(
    frames: Iterable[Frame],
    frame_count: int,
    settings: TrajectorySettings,
    threads: int | Callable[[], int] = 1,
) -> Iterator[Step]:
    """Yield a step for each frame after the first, some `length` frames behind the input.

    Args:
        frames: All of one size.
        frame_count: How many there will be, for t_pos.
        settings: What to extract.
        threads: The most cores to use, or a function that gives a number which may grow.
    """
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        return
    height, width = first.grey.shape
    if min(height, width) < settings.patch:
        raise KcfError(
            f"The frames are {width}x{height}, smaller than the {settings.patch}-pixel patch;"
            " lower -N or use a larger video."
        )
    levels = plan_levels(height, width, settings)
    with Workers(threads, affordable_threads(levels, settings)) as workers:
        pipeline = _Pipeline(levels, settings, workers)
        yield from pipeline.run(itertools.chain([first], frames), frame_count)


def warm_up(settings: TrajectorySettings) -> None:
    """Compile the kernels that these settings need, or load them from the cache."""
    before = cv2.blur(np.random.default_rng(0).integers(0, 256, (96, 96), np.uint8), (5, 5))
    after = before.copy()
    after[:32] = np.roll(before[:32], 4, axis=1)  # Something must move for every stage to run.
    frames = [Frame(0, before), Frame(1, after)]
    tiny = TrajectorySettings(length=1, time_cells=1, stabilize=settings.stabilize)
    list(extract(frames, 2, tiny))


class _Pair(NamedTuple):
    """What stages 3 and 4 need of a pair of frames."""

    number: int
    homography: np.ndarray
    grey: Pyramid
    flow: Pyramid | Packed
    ended: Cohort


_Described = tuple[_Pair, list[Visit], np.ndarray]


class _Workspace(threading.local):
    def __init__(self, levels: Levels, settings: TrajectorySettings, buffers: Buffers) -> None:
        self.estimator = MotionEstimator(levels, settings, buffers)
        self.describer = Describer(levels, settings)


class _Pipeline:
    def __init__(self, levels: Levels, settings: TrajectorySettings, workers: Workers) -> None:
        self._levels, self._settings, self._workers = levels, settings, workers
        self._buffers = Buffers(levels, settings)
        self._builder = RowBuilder(levels, settings)
        self._workspace = _Workspace(levels, settings, self._buffers)

    def run(self, frames: Iterable[Frame], frame_count: int) -> Iterator[Step]:
        pairs = itertools.pairwise(map(SharedFrame, frames))
        spare = spare_pairs(self._levels)
        motions = self._workers.map(self._estimate, pairs, spare)
        visited = self._await_verdicts(self._follow(motions))
        # Frames too large for a spare pair leave a thread idle here, to save its descriptors.
        spare_descriptions = spare if spare > 0 else -1
        described = self._workers.map(self._describe, visited, spare_descriptions)
        return self._assemble(described, frame_count)

    def _estimate(self, pair: tuple[SharedFrame, SharedFrame]) -> Motion:
        return self._workspace.estimator.estimate(*pair)

    def _follow(self, motions: Iterable[Motion]) -> Iterator[_Pair]:
        tracks = Tracks(self._levels, self._settings)
        for index, motion in enumerate(motions, start=1):
            previous, free = motion.previous, motion.current.seedable
            if index == 1:
                tracks.seed(previous.seedable)
            ended = tracks.advance(motion.raw, motion.stabilised, free)
            tracks.seed(free if index % self._settings.reseed == 0 else None)
            self._buffers.expansions.give_back(previous.expansion)
            self._buffers.strengths.give_back(previous.strength)
            if motion.stabilised is not motion.raw:
                self._buffers.flows.give_back(motion.raw)
            if motion.stabilised is not motion.waiting:
                self._buffers.flows.give_back(motion.stabilised)
            yield _Pair(motion.number, motion.homography, previous.grey, motion.waiting, ended)

    def _await_verdicts(self, pairs: Iterable[_Pair]) -> Iterator[tuple[_Pair, list[Visit]]]:
        """Yield each pair with the kept tracks through it: those that end there or soon after."""
        waiting: deque[_Pair] = deque()
        steps = range(self._settings.length)[::-1]

        def oldest() -> tuple[_Pair, list[Visit]]:
            visits = zip((pair.ended for pair in waiting), steps, strict=False)
            kept = [(cohort, step) for cohort, step in visits if len(cohort.levels)]
            return waiting.popleft(), kept

        for pair in pairs:
            waiting.append(pair)
            if len(waiting) == len(steps):
                yield oldest()
        while waiting:
            yield oldest()

    def _describe(self, visited: tuple[_Pair, list[Visit]]) -> _Described:
        (pair, visits), descriptors = visited, self._buffers.descriptors.take()
        if visits:
            flow = self._buffers.restore(pair.flow)
            points, levels = visited_points(visits)
            if len(descriptors) < len(points):
                descriptors = np.empty((2 * len(points), descriptors.shape[1]), self._builder.dtype)
            describer = self._workspace.describer
            describer.describe(pair.grey, flow, points, levels, self._builder.scale, descriptors)
            self._buffers.flows.give_back(flow)
        else:
            self._buffers.discard(pair.flow)
        self._buffers.greys.give_back(pair.grey)
        return pair, visits, descriptors

    def _assemble(self, described: Iterable[_Described], frame_count: int) -> Iterator[Step]:
        for index, (pair, visits, descriptors) in enumerate(described, start=1):
            self._builder.add(visits, descriptors)
            self._buffers.descriptors.give_back(descriptors)
            (points, levels, _), rows = pair.ended, self._builder.finish(pair.ended)
            rows[:, 0] = pair.number
            rows[:, T_POS] = min((index - self._settings.length / 2) / max(frame_count, 1), 0.999)
            points = points * self._levels.scales[levels, None, None]
            yield Step(pair.number, pair.homography, rows, points)
