"""Follow several targets through the same frames, each from its own start."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from kcfcli.core.tracking.box import Mark, Result
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.tracking.tracker import Tracker


class Targets:
    """One independent tracker for each marked id."""

    def __init__(self, marks: Iterable[Mark], settings: TrackerSettings) -> None:
        self._settings = settings
        self._trackers: dict[str, Tracker] = {}
        self._marks: defaultdict[int, list[Mark]] = defaultdict(list)
        for mark in marks:
            self._marks[mark.frame].append(mark)

    @property
    def unused(self) -> list[Mark]:
        """The marks whose frames have not been seen."""
        return [mark for number in sorted(self._marks) for mark in self._marks[number]]

    def update(self, number: int, frame: np.ndarray) -> dict[str, Result]:
        """Return the result of every target that has started, in the order of their starts."""
        marked = {mark.id: mark.box for mark in self._marks.pop(number, ())}
        return {
            id: self.place(id, frame, marked[id])
            if id in marked
            else self._trackers[id].update(frame)
            for id in [*(self._trackers | marked)]
        }

    def place(self, id: str, frame: np.ndarray, box: Iterable[float]) -> Result:
        """Start a target at `box` in the current frame, forgetting any earlier look of that id."""
        tracker = self._trackers[id] = Tracker(frame, box, settings=self._settings)
        return Result(tracker.first_box, 1.0, "tracked")
