"""The trajectory half of a job: pictures in, steps out, with person masks and `--inside`."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.outputs import Setup
from kcfcli.core.jobs.people import PeopleFinder
from kcfcli.core.jobs.settings import Detection, Threads
from kcfcli.core.lanes import padded
from kcfcli.core.tracking.box import Box
from kcfcli.core.trajectories import extractor as exact
from kcfcli.core.trajectories.extractor import Frame, Step
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.trajectories.shrinking import Shrinker
from kcfcli.core.video.resizing import resized
from kcfcli.core.video.source import Picture, Source

# What only some options need is imported where it is used, as start-up counts for short clips.
if TYPE_CHECKING:
    from kcfcli.core.formats.boxes import BoxSource

# Pairs each picture with its people, given a number of threads.
WithPeople = Callable[[Iterable[Picture], Threads], Iterable[tuple[Picture, Sequence[Box] | None]]]

log = logging.getLogger(__name__)


def warm_up(settings: TrajectorySettings) -> None:
    """Compile the kernels that these settings need, or load them from the cache."""
    from kcfcli.core.trajectories.grid import extractor as grid
    from kcfcli.core.trajectories.shots import mark_cuts

    (grid if settings.is_fast else exact).warm_up(settings)
    if settings.split_shots:
        list(mark_cuts([Frame(0, np.zeros((32, 32), np.uint8))]))


class Extraction:
    """Reads and checks its inputs when it is made, before any output is opened."""

    def __init__(
        self,
        setup: Setup,
        start: int,
        people: BoxSource | Detection | None,
        inside: BoxSource | None,
    ) -> None:
        self._settings, self._sampler = setup.extraction, setup.sampler
        if min(self._sampler.size) < self._settings.patch:
            width, height = self._sampler.size
            remedy = "use a larger video" if self._settings.is_fast else "lower -N"
            remedy += "" if self._sampler.size == setup.source.size else " or raise --max-side"
            raise KcfError(
                f"{setup.source.name}: frames of {width}x{height} are smaller than the"
                f" {self._settings.patch}-pixel patch; {remedy}."
            )
        if setup.frame_count is None:
            raise KcfError("t_pos needs the number of frames beforehand; give frame_count.")
        self._count = self._sampler.count(setup.frame_count)
        self._with_people = _people_source(people, setup.source, start + setup.frame_count)
        self._inside = None
        if inside is not None:
            from kcfcli.core.formats.boxes import read_boxes

            self._inside = read_boxes(inside).by_frame(setup.source)
        self._found = self._cut = 0
        # OpenCV is as quick up to a half, and rounds an exact half differently.
        full, small = setup.source.size[::-1], self._sampler.size[::-1]
        self._shrinker = Shrinker(full, small) if full[0] > 2 * small[0] else None

    def steps(self, pictures: Iterable[Picture], threads: Threads) -> Iterator[Step]:
        """Yield a step for each frame kept after the first."""
        numbers: deque[int] = deque(maxlen=self._settings.steps - self._settings.steps // 2 + 1)
        kept = (picture for picture in pictures if self._sampler.keeps(picture.number))
        pairs = self._with_people(kept, threads)
        frames = (self._frame(picture, people) for picture, people in pairs)
        extract = self._extract_by_shot if self._settings.split_shots else self._extract
        for step in extract(frames, threads):
            self._found += len(step.rows)
            numbers.append(step.number)
            if self._inside is not None and len(step.rows):
                step = self._within(step, self._inside.get(numbers[0], ()))
            yield step

    def why_empty(self, frames: int) -> str:
        """Say why `frames` frames of the source gave no trajectory."""
        used, needed = frames, self._settings.steps * self._sampler.stride + 1
        if self._sampler.stride == 1:
            used = self._sampler.count(frames)
        if used < needed:
            return f"no trajectories: each needs {needed} frames, and only {used} are in use"
        if self._found:
            return f"none of its {self._found} trajectories lies in a box of --inside"
        if self._cut:
            return f"each of its {self._cut} trajectories spans a cut between shots"
        return "no trajectories: nothing moves" + " but the camera" * self._settings.stabilize

    def _extract(self, frames: Iterable[Frame], threads: Threads) -> Iterator[Step]:
        if self._settings.is_fast:
            from kcfcli.core.trajectories.grid import extractor as grid

            return grid.extract(frames, self._count, self._settings)
        return exact.extract(frames, self._count, self._settings, threads)

    def _extract_by_shot(self, frames: Iterable[Frame], threads: Threads) -> Iterator[Step]:
        """Leave out the rows of each step that began before the last cut."""
        from kcfcli.core.trajectories.shots import mark_cuts

        starts: set[int] = set()

        def watched() -> Iterator[Frame]:
            for frame, starts_shot in mark_cuts(frames):
                if starts_shot:
                    starts.add(frame.number)
                yield frame

        steps_in_shot = 0
        for step in self._extract(watched(), threads):
            steps_in_shot = 0 if step.number in starts else steps_in_shot + 1
            if steps_in_shot < self._settings.steps:
                self._cut += len(step.rows)
                step = step._replace(rows=step.rows[:0], points=step.points[:0])
            yield step

    def _frame(self, picture: Picture, people: Sequence[Box] | None) -> Frame:
        corners = self._sampler.corners(people) if people else None
        if self._settings.is_fast:
            return Frame(picture.number, picture.luma, corners)
        if self._shrinker is None:
            return Frame(picture.number, resized(picture.grey, self._sampler.size), corners)
        small = padded(self._sampler.size[::-1], np.uint8)
        self._shrinker.shrink(picture.grey, small)
        return Frame(picture.number, small, corners)

    def _within(self, step: Step, boxes: Sequence[Box]) -> Step:
        """Keep the trajectories whose middle point is in one of its frame's boxes."""
        middle = step.points[:, np.newaxis, self._settings.steps // 2]
        corners = self._sampler.corners(boxes)
        keep = np.any(
            np.all((middle >= corners[:, :2]) & (middle <= corners[:, 2:]), axis=2), axis=1
        )
        return step._replace(rows=step.rows[keep], points=step.points[keep])


def _people_source(people: BoxSource | Detection | None, video: Source, frames: int) -> WithPeople:
    if people is None:
        return lambda pictures, _: ((picture, None) for picture in pictures)
    if isinstance(people, Detection):
        finder = PeopleFinder(people)
        return lambda pictures, threads: (
            (picture, [person.box for person in found.values()])
            for picture, found in finder.find(pictures, threads)
        )
    from kcfcli.core.formats.people import read_people

    boxes = read_people(people, video, video.count)
    if boxes.lines == frames - 1:  # Decoders often differ by one in the frames that they give.
        log.warning("%s lacks a line for the last frame, which takes the one before.", people)
        boxes.by_frame[frames - 1] = boxes.by_frame[frames - 2]
    elif boxes.lines is not None and boxes.lines < frames:
        raise KcfError(
            f"{people} has lines for {boxes.lines} frames and {video} needs {frames}; give every"
            " frame a line, even one with no person."
        )
    return lambda pictures, _: ((p, boxes.by_frame.get(p.number)) for p in pictures)
