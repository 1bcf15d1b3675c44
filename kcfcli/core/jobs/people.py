"""People in every frame: detected now and then, and tracked in between."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from kcfcli.core.jobs.settings import Detection, Threads
from kcfcli.core.people.detector import load_detector
from kcfcli.core.threads import Workers
from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.video.source import Picture

MAX_DETECTIONS_AT_ONCE = 8  # each holds its frames, and the network's activations
SAME_PERSON = 0.5  # the least overlap of a tracked box with the next detection

People = dict[str, Result]  # numbered afresh at each detection
Stretch = list[tuple[Picture, People]]  # the frames from one detection until the next


class PeopleFinder:
    """Each detection and the frames up to the next are one piece of work, for one thread."""

    def __init__(self, detection: Detection) -> None:
        self._detection = detection
        self._detector = load_detector(detection.model)

    def find(
        self, pictures: Iterable[Picture], threads: Threads
    ) -> Iterator[tuple[Picture, People]]:
        """Yield each picture with its people."""
        with Workers(threads, MAX_DETECTIONS_AT_ONCE) as workers:
            earlier: Stretch = []
            for stretch in workers.map(self._follow, self._stretches(iter(pictures))):
                if earlier:
                    _trace_newcomers(stretch[0], earlier)
                yield from earlier
                earlier = stretch
            yield from earlier

    def _stretches(self, pictures: Iterator[Picture]) -> Iterator[list[Picture]]:
        while stretch := list(islice(pictures, self._detection.every)):
            for picture in stretch:
                _ = picture.bgr  # converted here, since threads can't share the converter
            yield stretch

    def _follow(self, pictures: list[Picture]) -> Stretch:
        first = pictures[0].bgr
        detected = self._detector.detect(first, self._detection.threshold)
        stretch: Stretch = [(picture, {}) for picture in pictures]
        for id, person in enumerate(sorted(p for p in detected if _is_in_view(p, first)), 1):
            stretch[0][1][str(id)] = _placed(person, person.box)
            _carry(str(id), person, first, stretch[1:])
        return stretch


def _trace_newcomers(detected: tuple[Picture, People], earlier: Stretch) -> None:
    """Track back through the frames before a detection those who had no box there."""
    picture, people = detected
    known = [person.box for person in earlier[-1][1].values()]
    for person in people.values():
        if max(map(person.box.overlap, known), default=0) < SAME_PERSON:
            _carry(str(len(earlier[-1][1]) + 1), person, picture.bgr, earlier[:0:-1])


def _carry(id: str, person: Result, image: np.ndarray, frames: Stretch) -> None:
    """A lost box stays, since a mask too many costs the homography less than one too few."""
    from kcfcli.core.tracking.tracker import Tracker

    if frames:
        tracker = Tracker(image, person.box)
        for picture, people in frames:
            people[id] = _placed(person, tracker.update(picture.bgr).box)


def _placed(person: Result, box: Box) -> Result:
    """Quarter pixels pass through a `-H` file exactly, so that it gives what `-H auto` does."""
    return person._replace(box=Box(*(round(4 * value) / 4 for value in box)))


def _is_in_view(person: Result, image: np.ndarray) -> bool:
    x, y = person.box.centre
    return min(person.box[2:]) >= 1 and 0 <= x < image.shape[1] and 0 <= y < image.shape[0]
