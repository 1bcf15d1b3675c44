"""What a forward pass leaves for hindsight: a few numbers a frame, and no pixels."""

from collections.abc import Iterable, Mapping

from kcfcli.core.tracking.box import Mark, Result
from kcfcli.core.tracking.camera import Similarity
from kcfcli.core.tracking.track import ABSENT, Track

FIRST_CAPACITY = 256  # rows


class Recording:
    """Collects results by frame.

    Attributes:
        arrivals: By id and frame, what the tracker had found where a mark took its place.
        cameras: Each frame's motion since the one before.
    """

    def __init__(self) -> None:
        self._tracks: dict[str, Track] = {}
        self.arrivals: dict[tuple[str, int], Result] = {}
        self.cameras: list[Similarity] = []

    def add(
        self,
        number: int,
        results: Mapping[str, Result],
        arrivals: Mapping[str, Result],
        camera: Similarity,
    ) -> None:
        """Take one frame's results."""
        self.cameras += [Similarity()] * (number - len(self.cameras)) + [camera]
        for id, result in results.items():
            track = self._tracks.get(id, _NONE)
            if number >= len(track):
                track = self._tracks[id] = track.resized(2 * number + FIRST_CAPACITY)
            track[number] = result
            if arrivals.get(id, result) is not result:
                self.arrivals[id, number] = arrivals[id]

    def cut(self, length: int) -> None:
        """Forget all but the first frames."""
        del self.cameras[length:]
        self.arrivals = {key: found for key, found in self.arrivals.items() if key[1] < length}
        tracks = ((id, track.resized(length)) for id, track in self._tracks.items())
        self._tracks = {id: track for id, track in tracks if (track.statuses != ABSENT).any()}

    def tracks(self, marks: Iterable[Mark]) -> dict[str, Track]:
        """Return copies of the tracks so far. A lost mark's row stands until the next mark."""
        length = len(self.cameras)
        tracks = {id: track.resized(length) for id, track in self._tracks.items()}
        ends: dict[str, int] = {}
        for mark in sorted(marks, key=lambda mark: -mark.frame):
            if mark.id in tracks:
                end = ends.get(mark.id, length) if mark.status == "lost" else mark.frame + 1
                tracks[mark.id].given[mark.frame : end] = True
                ends[mark.id] = mark.frame
        return tracks


_NONE = Track(0)
