"""People in every frame: detected now and then, and tracked in between."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from kcfcli.core.jobs.settings import Detection
from kcfcli.core.people.detector import load_detector
from kcfcli.core.threads import Workers
from kcfcli.core.tracking.box import Result
from kcfcli.core.tracking.tracker import Tracker
from kcfcli.core.video.source import Picture

MAX_DETECTIONS_AT_ONCE = 8  # each holds its frames, and the network's activations

People = dict[str, Result]  # numbered afresh at each detection


class PeopleFinder:
    """Each detection and the frames up to the next are one piece of work, for one thread."""

    def __init__(self, detection: Detection) -> None:
        self._detection = detection
        self._detector = load_detector(detection.model)

    def find(
        self, pictures: Iterable[Picture], threads: int | Callable[[], int]
    ) -> Iterator[tuple[Picture, People]]:
        """Yield each picture with its people."""
        with Workers(threads, MAX_DETECTIONS_AT_ONCE) as workers:
            for found in workers.map(self._follow, self._stretches(iter(pictures))):
                yield from found

    def _stretches(self, pictures: Iterator[Picture]) -> Iterator[list[Picture]]:
        while stretch := list(islice(pictures, self._detection.every)):
            for picture in stretch:
                _ = picture.bgr  # converted here, since threads can't share the converter
            yield stretch

    def _follow(self, stretch: list[Picture]) -> list[tuple[Picture, People]]:
        first = stretch[0].bgr
        detected = self._detector.detect(first, self._detection.threshold)
        visible = sorted(person for person in detected if _is_in_view(person, first))
        found: list[tuple[Picture, People]] = [(picture, {}) for picture in stretch]
        for id, person in enumerate(visible, 1):
            found[0][1][str(id)] = person
            tracker = Tracker(first, person.box)
            # A lost box stays, since a mask too many costs the homography less than one too few.
            for picture, people in found[1:]:
                people[str(id)] = person._replace(box=tracker.update(picture.bgr).box)
        return found


def _is_in_view(person: Result, image: np.ndarray) -> bool:
    x, y = person.box.centre
    return min(person.box[2:]) >= 1 and 0 <= x < image.shape[1] and 0 <= y < image.shape[0]
