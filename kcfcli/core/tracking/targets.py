"""Follow targets from their marks as the frames come, with no knowledge of later ones."""

import pickle
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from kcfcli.core.errors import OptionError
from kcfcli.core.tracking.box import Box, Mark, Result, check_placement
from kcfcli.core.tracking.copying import pickled
from kcfcli.core.tracking.dispatch import Dispatch, in_turn
from kcfcli.core.tracking.group import new_group
from kcfcli.core.tracking.patches import Pixels
from kcfcli.core.tracking.settings import TrackerSettings

MAX_TARGETS = 1000  # at once; each takes about 2 MB
GIVEN_SCORES = {"tracked": 1.0, "interpolated": 0.5, "lost": 0.0}


class Targets:
    """Starts, corrects and ends each id's track at its marks.

    Attributes:
        group: The trackers.
        arrivals: What they found in the last frame, before that frame's marks replaced it.
    """

    def __init__(self, marks: Iterable[Mark], settings: TrackerSettings) -> None:
        self.group = new_group(settings)
        self.arrivals: dict[str, Result] = {}
        self._results: dict[str, Result] = {}
        self._marks: defaultdict[int, dict[str, Mark]] = defaultdict(dict)
        for mark in marks:
            self._marks[mark.frame][mark.id] = mark._replace(box=Box(*map(float, mark.box)))

    def update(self, number: int, frame: np.ndarray, each: Dispatch = in_turn) -> dict[str, Result]:
        """Return the result of every target that has started, in the order of their starts."""
        marks, pixels = self._marks.pop(number, {}), Pixels.of(frame)
        given = {id: mark.box for id, mark in marks.items() if mark.status == "tracked"}
        self.arrivals = self.group.update(pixels, given, each)
        self._results |= self.arrivals
        for id, mark in marks.items():
            self._results[id] = Result(mark.box, GIVEN_SCORES[mark.status], mark.status)
            if mark.status == "lost" or id in self._marks.get(number + 1, ()):
                self.group.remove(id)
            else:
                self.group.place(id, pixels, mark.box)
        return dict(self._results)

    def place(self, id: str, frame: np.ndarray, box: Iterable[float]) -> Result:
        """Start or correct a target in the frame of the last `update`."""
        self._results[id] = result = Result(Box.checked(box), 1.0, "tracked")
        check_placement(result.box, *frame.shape[:2])
        self.group.place(id, Pixels.of(frame), result.box)
        return result

    def checkpoint(self) -> bytes:
        """Return the state after frame n, which depends on the marks up to frame n + 1."""
        return pickled((self.group, self._results))

    def resume(self, checkpoint: bytes) -> None:
        """Go on from a checkpoint, with this object's own marks."""
        self.group, self._results = pickle.loads(checkpoint)


def check_count(marks: Iterable[Mark]) -> None:
    """Raise OptionError if too many targets would be followed at once."""
    followed: set[str] = set()
    for mark in sorted(marks, key=lambda mark: (mark.frame, mark.status != "lost")):
        (followed.discard if mark.status == "lost" else followed.add)(mark.id)
        if len(followed) > MAX_TARGETS:
            raise OptionError(
                f"There are over {MAX_TARGETS:,} targets at frame {mark.frame}, which is the limit."
                " If the rows are one target's boxes in successive frames, add a frame column;"
                " if targets leave, end each with a row whose status is lost."
            )
