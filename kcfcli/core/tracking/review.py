"""What a user should check in a target's track: where it was lost, and where it was least sure."""

import numpy as np

from kcfcli.core.tracking.box import Result
from kcfcli.core.tracking.track import LOST, Track, stretches

DOUBTFUL = 0.9  # a score
APART = 15  # frames; doubts that are nearer count as one
LONGEST = 50  # frames of doubt that one look can settle
MOST_DOUBTS = 3
MOST_LOSSES = 6  # that are listed


def doubtful(track: Track) -> np.ndarray:
    """Return for each row whether the tracker has a box there that may be wrong."""
    is_found_again = np.append(False, track.statuses[:-1] == LOST)
    return (track.statuses > LOST) & ~track.given & (is_found_again | (track.scores < DOUBTFUL))


def frames_to_check(track: Track) -> list[int]:
    """Return the start of each loss, and the worst frame of each doubtful stretch, in order."""
    frames = [loss.start for loss in stretches((track.statuses == LOST) & ~track.given)]
    doubts: list[range] = []
    for doubt in stretches(doubtful(track)):
        is_near = doubts and doubt.start - doubts[-1].stop < APART
        if is_near and not track.given[doubts[-1].stop : doubt.start].any():
            doubt = range(doubts.pop().start, doubt.stop)
        doubts.append(doubt)
    scores = np.where(doubtful(track), track.scores, np.inf)
    parts = (doubt[at : at + LONGEST] for doubt in doubts for at in range(0, len(doubt), LONGEST))
    return sorted(frames + [part[scores[part].argmin()] for part in parts])


class Review:
    """Takes one target's results in order.

    Attributes:
        losses: The first and the last frame of each stretch in which it was lost.
    """

    def __init__(self) -> None:
        self.losses: list[tuple[int, int]] = []
        self._doubts: list[tuple[float, int]] = []
        self._frames = self._found = 0
        self._was_lost = False

    def add(self, frame: int, result: Result) -> None:
        """Take the next frame's result."""
        self._frames += 1
        if result.status == "lost":
            self.losses.append((self.losses.pop()[0] if self._was_lost else frame, frame))
        else:
            self._found += 1
            # A target that is found again may be a stranger, however well it then holds the box.
            score = result.score / 2 if self._was_lost else result.score
            if score < DOUBTFUL:
                self._doubt(score, frame)
        self._was_lost = result.status == "lost"

    @property
    def doubts(self) -> list[int]:
        """The few frames most worth checking, in order."""
        return sorted(frame for _, frame in sorted(self._doubts)[:MOST_DOUBTS])

    def __str__(self) -> str:
        parts = [f"found in {self._found} of {self._frames} frames"]
        if self.losses:
            longest = sorted(self.losses, key=lambda loss: loss[0] - loss[1])[:MOST_LOSSES]
            listed = ", ".join(f"{a}" if a == b else f"{a}-{b}" for a, b in sorted(longest))
            rest = len(self.losses) - len(longest)
            parts.append(f"lost in {listed}" + (f" and {rest} shorter" if rest else ""))
        if doubts := self.doubts:
            parts.append(f"check frame{'s' * (len(doubts) > 1)} {', '.join(map(str, doubts))}")
        return "; ".join(parts)

    def _doubt(self, score: float, frame: int) -> None:
        if self._doubts and frame - self._doubts[-1][1] < APART:
            self._doubts[-1] = min(self._doubts[-1], (score, frame))
        else:
            self._doubts = [*sorted(self._doubts)[:MOST_DOUBTS], (score, frame)]
