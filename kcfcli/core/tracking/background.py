"""What a still camera sees when nothing is in the way, and so which pixels are foreground."""

from collections.abc import Iterable

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import LANES, Lanes, load, maximum, minimum, splat, store, total, where
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.patches import Pixels, Thumbnail, planes

THUMBNAIL_PIXELS = 50_000
UNCHANGED, CHANGED = 6, 22  # differences in grey levels
SHADE = 0.08  # share of a colour by which light alone may change it
VOTES_TO_BE_SURE, MOST_VOTES = 4, 60


class Background:
    """Each pixel's usual colour, by a running majority vote (Boyer and Moore, 1981).

    Attributes:
        foreground: For each pixel of the thumbnail, 1 if it surely differs from the background,
            -1 if it surely doesn't, and 0 if the background there is unknown.
    """

    def __init__(self, pixels: Pixels) -> None:
        self.thumbnail = Thumbnail(pixels, THUMBNAIL_PIXELS)
        self._colours = planes(3, *self.thumbnail.shape)
        self._votes, self._free, self.foreground = planes(3, *self.thumbnail.shape)

    def compare(self, pixels: Pixels) -> None:
        """Find the foreground of a frame."""
        patch = self.thumbnail(pixels)
        _match_exposure(patch, self._colours, self._votes)
        _compare(patch, self._colours, self._votes, self.foreground)

    def learn(self, targets: Iterable[Box]) -> None:
        """Let the frame last compared vote, except under the targets."""
        self.thumbnail.mask(targets, self._free)
        _vote(self.thumbnail.patch, self._free, self._colours, self._votes)

    def clear(self) -> None:
        """Forget everything, as the camera has moved."""
        self._votes[:] = self.foreground[:] = 0

    def uncover(self, target: Box) -> None:
        """Forget the background under a new target that has stood long enough to pass for it."""
        region = self.thumbnail.region(target)
        if (self.foreground[region] < 0).sum() > 0.9 * self.foreground[region].size:
            self._votes[region] = self.foreground[region] = 0


@kernel
def _match_exposure(patch: np.ndarray, colours: np.ndarray, votes: np.ndarray) -> None:
    """Scale the background by the frame's gain, as seen in the pixels that have changed little."""
    now = before = splat(1.0)
    for y in range(0, len(votes), 4):
        for x in range(0, votes.shape[1], LANES):
            new, old = load(patch, 1, y, 0, x), load(colours, 1, y, x)
            counts = (abs(new - old) < 0.15 * old) & (new < 250) & (load(votes, y, x) > 0)
            now, before = now + where(counts, new, 0), before + where(counts, old, 0)
    gain = total(now) / total(before)
    for colour in range(3):
        for y in range(len(votes)):
            for x in range(0, votes.shape[1], LANES):
                store(colours, colour, y, x, minimum(load(colours, colour, y, x) * gain, 255))


@inline
def _difference(patch: np.ndarray, colours: np.ndarray, y: int, x: int) -> Lanes:
    """Return the greatest difference in any colour, less a share of the brightness."""
    most = splat(0.0)
    for colour in range(3):
        old = load(colours, colour, y, x)
        most = maximum(most, abs(load(patch, colour, y, 0, x) - old) - SHADE * old)
    return most


@kernel
def _compare(
    patch: np.ndarray, colours: np.ndarray, votes: np.ndarray, foreground: np.ndarray
) -> None:
    for y in range(len(votes)):
        for x in range(0, votes.shape[1], LANES):
            difference = _difference(patch, colours, y, x)
            change = (difference - (CHANGED + UNCHANGED) / 2) * (2 / (CHANGED - UNCHANGED))
            known = minimum(load(votes, y, x) * (1 / VOTES_TO_BE_SURE), 1)
            store(foreground, y, x, known * minimum(maximum(change, -1), 1))


@kernel
def _vote(patch: np.ndarray, free: np.ndarray, colours: np.ndarray, votes: np.ndarray) -> None:
    """A like colour adds a vote and is averaged in. Another takes one away, and wins at none."""
    for y in range(len(votes)):
        for x in range(0, votes.shape[1], LANES):
            alike = _difference(patch, colours, y, x) < CHANGED
            count, is_free = load(votes, y, x), load(free, y, x)
            count = count + is_free * where(alike, 1, -1)
            rate = is_free * where(count <= 1, 1, where(alike, maximum(1 / count, 0.05), 0))
            store(votes, y, x, minimum(maximum(count, is_free), MOST_VOTES))
            for colour in range(3):
                old = load(colours, colour, y, x)
                store(colours, colour, y, x, old + rate * (load(patch, colour, y, 0, x) - old))
