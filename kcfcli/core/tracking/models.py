"""All that is learned of one target's look, and what it says of a place in a frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kcfcli.core.tracking import outline
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.closeup import Closeup
from kcfcli.core.tracking.confidence import Looks
from kcfcli.core.tracking.gallery import Gallery
from kcfcli.core.tracking.locator import Locator
from kcfcli.core.tracking.pose import Pose, clamp, ramp
from kcfcli.core.tracking.scene import Scene
from kcfcli.core.tracking.shape import Shape
from kcfcli.core.tracking.signature import closeness
from kcfcli.core.tracking.silhouette import Silhouette

LEARNING_RATE = 0.028  # a frame's weight in the filter and the template
HEAD_START = 5  # The first frame counts as this many, until that rate takes over.
COLOUR_RATE = 0.07
VIEW_ALLOWANCE = 0.1  # A view is finer than the filter's window, so noise changes it more.
USUAL_SHARE = 0.6  # of the usual match in rigidity, so that a passing cover isn't taken for a twist

HABIT = 0.5  # share of the given box's distance from the outline that is taken to be intended
OUTLINE_PULL = 0.14  # share of the way to the outline that the pose goes in a frame
OUTLINE_RATE, OUTLINE_SHOWN = 0.2, 0.7  # of the rest's running mean, and its share in the result
# A template shrinks onto the rigid core of a target that has limbs. So the result gets back this
# power of what a side has lost, up to a factor, unless the foreground shows the true outline.
REGROWTH, MOST_REGROWTH = 0.3, 1.2
RIGID = (0.78, 0.62)  # the usual match with the template, of a rigid target and of one that is not
FOREGROUND_RATE = 0.1


class Observation(NamedTuple):
    """What the models see at a pose.

    Attributes:
        stillness: The cosine with what was there a few frames ago.
        foreground, signature: As in `Sight`.
        offsets: Of the object's outline from the box.
    """

    pose: Pose
    looks: Looks
    stillness: float
    foreground: float
    signature: np.ndarray
    offsets: tuple[float, ...]


class Models:
    """The filter, the template, the colours and the gallery of a target."""

    def __init__(self, scene: Scene, pose: Pose) -> None:
        self._closeup = Closeup(scene, pose.bounds())
        self.histograms = self._closeup.histograms
        self.locator = Locator(scene, pose, self.histograms)
        self._shape = Shape(scene.pixels, pose)
        self._silhouette = Silhouette(scene.pixels, pose, self.histograms)
        sight = self._closeup.examine(scene, pose.bounds(), (), is_new=True)
        self._gallery, self.first_signature = Gallery(self._shape.first), sight.signature
        self._habit, self._offsets = HABIT * outline.offsets(sight.odds), np.zeros(4)
        self._frames, self._given_sides, self._foreground = HEAD_START, (pose.w, pose.h), 0.0

    def observe(
        self,
        scene: Scene,
        pose: Pose,
        response: float,
        own: np.ndarray,
        others: Sequence[Box],
        frames_lost: int,
    ) -> Observation:
        """Look closely at a place in the locator's last window, where it had a given response.

        `own` is the target's long-term signature.
        """
        match = self._shape.match(scene.pixels, pose)
        sight = self._closeup.examine(scene, pose.bounds(), others, is_new=frames_lost > 0)
        blob = self._silhouette.find(scene.pixels, pose, frames_lost)
        first, gallery = self._gallery.likeness(match.view)
        signature = closeness(sight.signature @ own)
        looks = Looks(
            response,
            sight.colour,
            match.recent,
            first,
            gallery,
            signature,
            blob.weight if blob else 0,
        )
        stillness = min(self.locator.stillness(pose), match.earlier + VIEW_ALLOWANCE)
        self._match, self._blob = match, blob
        offsets = tuple(outline.offsets(sight.odds).tolist())
        return Observation(pose, looks, stillness, sight.foreground, sight.signature, offsets)

    def remember(self, sure_frames: int) -> None:
        """Offer the last observation's view to the gallery."""
        self._gallery.learn(self._match.view, sure_frames)

    def follow(self, seen: Observation, usual: Looks, trust: float, freedom: float) -> Box:
        """Fit the last observation's pose to the target, learn from it, and return the box.

        Args:
            trust: How much to learn, from 0 to 1.
            freedom: How much the sides may change, from 0 to 1.
        """
        pose, match = seen.pose, self._match
        self._frames += 1
        rate = trust * max(LEARNING_RATE, 1 / self._frames)
        self._shape.follow(pose, match, rate, freedom)
        offsets = freedom * (seen.offsets - self._habit)
        pose.pull(outline.moved(pose.bounds(), offsets), OUTLINE_PULL)
        rigidity = USUAL_SHARE * usual.recent + (1 - USUAL_SHARE) * match.recent
        if self._blob:
            self._silhouette.follow(pose, self._blob, rigidity, freedom)
        self.locator.learn(pose, rate)
        self._closeup.learn(trust * COLOUR_RATE)
        # The template holds the pose to its own framing, so only the result can follow the rest.
        self._offsets += OUTLINE_RATE * (offsets - self._offsets)
        shown = pose.at(pose.x, pose.y)
        shown.pull(outline.moved(pose.bounds(), self._offsets), OUTLINE_SHOWN)
        self._foreground += FOREGROUND_RATE * (seen.foreground - self._foreground)
        power = REGROWTH * ramp(usual.recent, *RIGID) * ramp(self._foreground, 0.3, 0)
        shown.w *= clamp((self._given_sides[0] / shown.w) ** power, 1, MOST_REGROWTH)
        shown.h *= clamp((self._given_sides[1] / shown.h) ** power, 1, MOST_REGROWTH)
        return shown.box()
