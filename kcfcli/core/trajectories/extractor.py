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
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.threads import Workers
from kcfcli.core.trajectories.assembly import Itinerary, RowBuilder, Visits
from kcfcli.core.trajectories.histograms import Describer
from kcfcli.core.trajectories.memory import affordable_threads
from kcfcli.core.trajectories.motion import Buffers, Frame, Motion, MotionEstimator, SharedFrame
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
    texture = cv2.blur(np.random.default_rng(0).integers(0, 256, (96, 96), np.uint8), (3, 3))
    frames = [Frame(number, np.roll(texture, number, axis=1)) for number in range(2)]
    tiny = TrajectorySettings(length=1, time_cells=1)
    list(
        extract(
            frames, 2, replace(tiny, stabilize=settings.stabilize, keypoints=settings.keypoints)
        )
    )


class _Pair(NamedTuple):
    """What stages 3 and 4 need of a pair of frames."""

    number: int
    homography: np.ndarray
    grey: Pyramid
    flow: Pyramid
    ended: Cohort


class _Workspace(threading.local):
    def __init__(self, levels: Levels, settings: TrajectorySettings, buffers: Buffers) -> None:
        self.estimator = MotionEstimator(levels, settings, buffers)
        self.describer = Describer(levels, settings)


class _Pipeline:
    def __init__(self, levels: Levels, settings: TrajectorySettings, workers: Workers) -> None:
        self._levels, self._settings, self._workers = levels, settings, workers
        self._buffers = Buffers(levels)
        self._workspace = _Workspace(levels, settings, self._buffers)

    def run(self, frames: Iterable[Frame], frame_count: int) -> Iterator[Step]:
        pairs = itertools.pairwise(map(SharedFrame, frames))
        motions = self._workers.map(self._estimate, pairs)
        visited = self._await_verdicts(self._follow(motions))
        described = self._workers.map(self._describe, visited)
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
            if motion.raw is not motion.stabilised:
                self._buffers.flows.give_back(motion.raw)
            yield _Pair(motion.number, motion.homography, previous.grey, motion.stabilised, ended)

    def _await_verdicts(self, pairs: Iterable[_Pair]) -> Iterator[tuple[_Pair, Visits]]:
        itinerary = Itinerary(self._settings.length)
        waiting: deque[_Pair] = deque()
        for pair in pairs:
            waiting.append(pair)
            itinerary.add(pair.ended)
            if len(waiting) == self._settings.length:
                yield waiting.popleft(), itinerary.pop()
        while waiting:
            yield waiting.popleft(), itinerary.pop()

    def _describe(self, visited: tuple[_Pair, Visits]) -> tuple[_Pair, Visits, np.ndarray]:
        pair, visits = visited
        describer = self._workspace.describer
        descriptors = describer.describe(pair.grey, pair.flow, visits.points, visits.levels)
        self._buffers.greys.give_back(pair.grey)
        self._buffers.flows.give_back(pair.flow)
        return pair, visits, descriptors

    def _assemble(
        self, described: Iterable[tuple[_Pair, Visits, np.ndarray]], frame_count: int
    ) -> Iterator[Step]:
        builder = RowBuilder(self._settings)
        for index, (pair, visits, descriptors) in enumerate(described, start=1):
            builder.add(descriptors, visits.steps)
            rows = builder.pop(pair.ended.heads)
            rows[:, 0] = pair.number
            rows[:, T_POS] = min((index - self._settings.length / 2) / max(frame_count, 1), 0.999)
            points = pair.ended.points * self._levels.scales[pair.ended.levels, None, None]
            yield Step(pair.number, pair.homography, rows, points)
