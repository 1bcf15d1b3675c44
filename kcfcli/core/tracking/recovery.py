"""Search the whole frame: for a lost target, and for look-alikes while the target is in view."""

from collections.abc import Iterable, Sequence

from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.histograms import Histograms
from kcfcli.core.tracking.locator import Locator, Sighting
from kcfcli.core.tracking.pose import Pose
from kcfcli.core.tracking.rivals import Rivals
from kcfcli.core.tracking.scene import Scene
from kcfcli.core.tracking.sweep import Sweep

SCANS_WHILE_LOST = 2  # in each frame
WATCH_EVERY = 8  # frames between scans for look-alikes
PROMISING = 0.5  # of the target's usual strength
RIVAL = 0.75  # of it; a weaker look-alike's place is not noted


class Recovery:
    """Scans a few tiles of the frame at a time, so that the cost of a frame is bounded."""

    def __init__(self, scene: Scene, pose: Pose, locator: Locator, histograms: Histograms) -> None:
        self._locator, self._histograms, self._frames = locator, histograms, 0
        self.rivals = Rivals()
        self.restart(scene, pose)

    def restart(self, scene: Scene, pose: Pose) -> None:
        """Tile the frame afresh, for the target's present size."""
        self._sweep = Sweep(scene.pixels, self._locator.reach(pose), self._histograms)

    def first_unknown(self, sightings: Iterable[Sighting], pose: Pose) -> Sighting | None:
        """Return the first sighting that is not a known look-alike."""
        return next((seen for seen in sightings if not self.rivals.explain(seen, pose)), None)

    def search(
        self, scene: Scene, pose: Pose, others: Sequence[Box], usual_strength: float
    ) -> Pose | None:
        """Return a place worth a closer look, if this frame's tiles hold one."""
        found, to_beat = None, PROMISING * usual_strength
        for guess in self._sweep.next(scene, pose, others, SCANS_WHILE_LOST):
            seen = self.first_unknown(self._locator.scan(scene, guess, others), pose)
            if seen and seen.strength > to_beat:
                found, to_beat = guess.at(seen.x, seen.y), seen.strength
        return found

    def watch(self, scene: Scene, pose: Pose, usual_strength: float) -> None:
        """Now and then, note what else resembles a target that is known to be at a pose."""
        self.rivals.forget(pose)
        self._frames += 1
        if self._frames % WATCH_EVERY != 1:
            return
        self.rivals.fade()
        (guess,) = self._sweep.next(scene, pose, [pose.bounds()], 1)
        for seen in self._locator.scan(scene, pose.at(guess.x, guess.y), ()):
            if not pose.is_near(seen.x, seen.y):
                self.rivals.strongest = max(self.rivals.strongest, seen.strength)
                if seen.strength <= RIVAL * usual_strength:
                    break
                self.rivals.add(seen, pose)
