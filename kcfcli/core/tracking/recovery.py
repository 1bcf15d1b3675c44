"""Search the whole frame: for a lost target, and for look-alikes while the target is in view."""

from collections.abc import Iterable

from kcfcli.core.tracking.locator import Locator, Sighting
from kcfcli.core.tracking.patches import Pixels
from kcfcli.core.tracking.pose import Pose
from kcfcli.core.tracking.rivals import Rivals
from kcfcli.core.tracking.sweep import Sweep

SCANS_WHILE_LOST = 2  # in each frame
WATCH_EVERY = 8  # frames between scans for look-alikes
PROMISING = 0.75  # of the target's usual strength
# Limits on a lost target's movement, in its own sizes and frames. A jerk takes no time.
JERK, SPEED, ACCELERATION = 3, 0.7, 0.15


class Recovery:
    """Scans a few tiles of the frame at a time, so that the cost of a frame is bounded."""

    def __init__(self, pixels: Pixels, pose: Pose, locator: Locator) -> None:
        self._locator, self._rivals, self._frames = locator, Rivals(), 0
        self.restart(pixels, pose)

    def restart(self, pixels: Pixels, pose: Pose) -> None:
        """Tile the frame afresh, for the target's present size."""
        self._sweep = Sweep(pixels, self._locator.reach(pose), self._locator.histograms)

    def first_stranger(self, sightings: Iterable[Sighting], pose: Pose) -> Sighting | None:
        """Return the first sighting that is not a known look-alike."""
        return next((seen for seen in sightings if not self._rivals.explain(seen, pose)), None)

    def search(
        self, pixels: Pixels, pose: Pose, usual_strength: float, frames_lost: int
    ) -> Pose | None:
        """Return a place worth a closer look, if this frame's tiles hold one."""
        found, to_beat = None, PROMISING * usual_strength
        for guess in self._sweep.next(pixels, pose, SCANS_WHILE_LOST):
            seen = self.first_stranger(self._locator.scan(pixels, guess), pose)
            if seen is None or seen.strength <= to_beat:
                continue
            away = pose.sizes_to(seen.x, seen.y)
            possible = away < JERK + SPEED * frames_lost + ACCELERATION * frames_lost**2 / 2
            if away < JERK or (possible and self._rivals.are_outdone_by(seen)):
                found, to_beat = guess.at(seen.x, seen.y), seen.strength
        return found

    def watch(self, pixels: Pixels, pose: Pose, usual_strength: float) -> None:
        """Now and then, note what else resembles a target that is known to be at a pose."""
        self._rivals.forget(pose)
        self._frames += 1
        if self._frames % WATCH_EVERY:
            return
        self._rivals.fade()
        (guess,) = self._sweep.next(pixels, pose, 1)
        for seen in self._locator.scan(pixels, pose.at(guess.x, guess.y)):
            if seen.strength <= PROMISING * usual_strength:
                break
            if not pose.is_near(seen.x, seen.y):
                self._rivals.add(seen, pose)
