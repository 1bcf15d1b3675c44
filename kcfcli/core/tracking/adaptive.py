from dataclasses import replace
import math

from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.locator import Locator
from kcfcli.core.tracking.patches import Pixels
from kcfcli.core.tracking.pose import Pose, clamp
from kcfcli.core.tracking.shape import Shape

FILTER_RATE = 0.01
SHAPE_RATE = 0.025
HEAD_START = 5
MOMENTUM = 0.0


class Adaptive:
    def __init__(self, pixels: Pixels, box: Box) -> None:
        self._pose = Pose.of(box, pixels.width, pixels.height)
        self._locator = Locator(pixels, self._pose)
        self._shape = Shape(pixels, self._pose)
        self._learned = 0
        self.log = []

    def update(self, pixels: Pixels) -> Result:
        pose = self._pose
        seen = self._locator.find(pixels, pose)
        pose.move(seen.x - pose.x, seen.y - pose.y)
        match = self._shape.match(pixels, pose)
        self._learned += 1
        early = 1 / (HEAD_START + self._learned)
        self._locator.usual_contrast += max(early, 0.05) * (
            seen.contrast - self._locator.usual_contrast
        )
        self._shape.follow(pose, max(SHAPE_RATE, early))
        self._locator.learn(max(FILTER_RATE, early))
        self.log.append((seen.response, seen.contrast, match, self._shape.first_match))
        return Result(pose.box(), clamp(seen.response, 0, 1), "tracked")
