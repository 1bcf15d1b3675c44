"""Where a target is and how large, kept within sensible bounds."""

import math
from dataclasses import dataclass

from kcfcli.core.tracking.box import Box

SMALLEST_SIDE = 4


def clamp(value: float, least: float, most: float) -> float:
    """Return the number in a range that is nearest to `value`."""
    return min(max(value, least), most)


def ramp(value: float, zero_at: float, one_at: float) -> float:
    """Return a number that goes evenly from 0 to 1 between two values, and is level outside."""
    return clamp((value - zero_at) / (one_at - zero_at), 0.0, 1.0)


@dataclass
class Pose:
    """A target's centre, size and clockwise turn, in a frame of a given width and height."""

    x: float
    y: float
    w: float
    h: float
    frame_width: int
    frame_height: int
    angle: float = 0.0

    @classmethod
    def of(cls, box: Box, frame_width: int, frame_height: int) -> "Pose":
        """Return the pose of the part of a box that is in the frame."""
        box = _clipped(box, frame_width, frame_height)
        return cls(*box.centre, box.w, box.h, frame_width, frame_height)

    @property
    def point(self) -> complex:
        """The centre, as x + iy."""
        return complex(self.x, self.y)

    @property
    def size(self) -> float:
        """The geometric mean of the two sides."""
        return math.sqrt(self.w * self.h)

    def at(self, x: float, y: float) -> "Pose":
        """Return a copy that is moved to a point."""
        pose = Pose(x, y, self.w, self.h, self.frame_width, self.frame_height, self.angle)
        pose.move(x, y)
        return pose

    def move(self, x: float, y: float) -> None:
        """Put the centre at the nearest point of the frame."""
        self.x, self.y = clamp(x, 0, self.frame_width), clamp(y, 0, self.frame_height)

    def share_outside(self, box: Box) -> float:
        """Return the share of a box that lies outside this pose's frame."""
        return 1 - box.share_in(Box(0, 0, self.frame_width, self.frame_height))

    def is_near(self, x: float, y: float) -> bool:
        """Say whether a target of this size at a point would overlap this one."""
        return abs(x - self.x) < self.w and abs(y - self.y) < self.h

    def sizes_to(self, x: float, y: float) -> float:
        """Return the distance to a point, in geometric means of the two sides."""
        return math.hypot(x - self.x, y - self.y) / self.size

    def grow(self, factor: float) -> float:
        """Scale the size, though not to nothing or past the frame, and return the factor used."""
        least = min(SMALLEST_SIDE / min(self.w, self.h), 1)
        most = max(min(self.frame_width / self.w, self.frame_height / self.h), 1)
        factor = clamp(factor, least, most)
        self.w *= factor
        self.h *= factor
        return factor

    def stretch(self, factor: float) -> None:
        """Multiply the width and divide the height, unless that makes a side too short or long."""
        w, h = self.w * factor, self.h / factor
        shrunk, grown = (h, w) if factor > 1 else (w, h)
        if shrunk >= SMALLEST_SIDE and grown <= max(self.frame_width, self.frame_height):
            self.w, self.h = w, h

    def pull(self, box: Box, share: float) -> None:
        """Go a share of the way to the centre and the sides of an upright box."""
        own, (x, y) = self.bounds(), box.centre
        self.move(self.x + share * (x - self.x), self.y + share * (y - self.y))
        wider, taller = share * math.log(box.w / own.w), share * math.log(box.h / own.h)
        self.grow(math.exp((wider + taller) / 2))
        # An upright box tells nothing of a diagonal pose's sides.
        self.stretch(math.exp((wider - taller) / 2 * math.cos(2 * self.angle)))

    def bounds(self) -> Box:
        """Return the upright box around the target's ellipse."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        w, h = math.hypot(cos * self.w, sin * self.h), math.hypot(sin * self.w, cos * self.h)
        return Box.around(self.x, self.y, w, h)

    def box(self) -> Box:
        """Return the part of the bounds that is in the frame."""
        return _clipped(self.bounds(), self.frame_width, self.frame_height)


def _clipped(box: Box, width: int, height: int) -> Box:
    left, top = max(box.x, 0.0), max(box.y, 0.0)
    return Box(left, top, min(box.x + box.w, width) - left, min(box.y + box.h, height) - top)
