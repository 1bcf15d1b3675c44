"""Remember look-alikes seen beside the target, so that none is taken for it once it hides."""

from collections import deque

from kcfcli.core.tracking.locator import Sighting
from kcfcli.core.tracking.pose import Pose

MOST_RIVALS = 6
CLEARLY_STRONGER = 1.3  # A known rival's strength changes by less than this factor.
FADING = 0.99


class Rivals:
    """The places where something else resembled the target, oldest first.

    Attributes:
        strongest: The greatest strength that anything else has had, fading with time.
    """

    def __init__(self) -> None:
        self._seen: deque[Sighting] = deque(maxlen=MOST_RIVALS)
        self.strongest = 0.0

    def add(self, sighting: Sighting, pose: Pose) -> None:
        """Note a look-alike, in place of any earlier note of it."""
        self.forget(pose.at(sighting.x, sighting.y))
        self._seen.append(sighting)

    def fade(self) -> None:
        """Think a little less of past rivals, which may have left."""
        self.strongest *= FADING

    def forget(self, pose: Pose) -> None:
        """Drop the notes at a pose. Once the target has been there, they could be the target."""
        for rival in [rival for rival in self._seen if pose.is_near(rival.x, rival.y)]:
            self._seen.remove(rival)

    def explain(self, sighting: Sighting, pose: Pose) -> bool:
        """Say whether a sighting away from the target's pose is a known rival, and follow it."""
        if pose.is_near(sighting.x, sighting.y):
            return False
        there = pose.at(sighting.x, sighting.y)
        for index, rival in enumerate(self._seen):
            alike = 1 / CLEARLY_STRONGER < sighting.strength / rival.strength < CLEARLY_STRONGER
            if alike and there.is_near(rival.x, rival.y):
                self._seen[index] = rival._replace(x=sighting.x, y=sighting.y)
                return True
        return False
