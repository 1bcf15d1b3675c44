"""A target's box, and what a tracker says about it in one frame."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from kcfcli.core.errors import OptionError

Status = Literal["tracked", "interpolated", "lost"]
MAX_BOX_IN_FRAMES = 4
MIN_BOX_SIDE = 0.01  # pixels; the least that our files can hold


class Box(NamedTuple):
    """A rectangle in pixels, by its top-left corner and its size."""

    x: float
    y: float
    w: float
    h: float

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self)

    @classmethod
    def checked(cls, values: Iterable[float]) -> "Box":
        """Return four numbers as a box, or raise OptionError if they are malformed or empty."""
        try:
            box = cls(*map(float, [] if isinstance(values, str | bytes) else values))
        except (TypeError, ValueError, OverflowError):
            raise OptionError(f"The box {values!r} is not four numbers; give x,y,w,h.") from None
        if not all(map(math.isfinite, box)):
            raise OptionError(f"The box {box} is not four finite numbers; give x,y,w,h.")
        if box.w <= 0 or box.h <= 0:
            raise OptionError(f"The box {box} is empty; give a width and a height above 0.")
        return box

    @classmethod
    def around(cls, centre_x: float, centre_y: float, w: float, h: float) -> "Box":
        """Return the box of a given centre and size."""
        return cls(centre_x - w / 2, centre_y - h / 2, w, h)

    @property
    def centre(self) -> tuple[float, float]:
        """The middle of the box, as x and y."""
        return self.x + self.w / 2, self.y + self.h / 2

    def overlap(self, other: "Box") -> float:
        """Return the intersection over the union."""
        shared = self._shared(other)
        return shared / (self.w * self.h + other.w * other.h - shared)

    def share_in(self, other: "Box") -> float:
        """Return the share of this box's area that lies within another."""
        return self._shared(other) / (self.w * self.h)

    def _shared(self, other: "Box") -> float:
        w = min(self.x + self.w, other.x + other.w) - max(self.x, other.x)
        h = min(self.y + self.h, other.y + other.h) - max(self.y, other.y)
        return w * h if w > 0 and h > 0 else 0.0


class Mark(NamedTuple):
    """A keyframe: what the user says of a target in one frame. It is reported as given.

    A "tracked" mark starts or corrects a track. An "interpolated" one does too, but its box may
    show an occluder. A "lost" one ends the track until the id's next box; its own box is only
    reported, so a row that has none borrows the id's nearest box.
    """

    id: str
    frame: int
    box: Box
    status: Status = "tracked"
    label: str = ""  # the target's class, which trackers ignore


class Result(NamedTuple):
    """One target in one frame: its box, the chance that the box is on it, and its status."""

    box: Box
    score: float
    status: Status


def check_placement(box: Box, height: int, width: int) -> None:
    """Raise OptionError if a box is a speck, wholly outside a frame, or far larger than it."""
    if min(box.w, box.h) < MIN_BOX_SIDE:
        raise OptionError(f"The box {box} is far under a pixel; give x,y,w,h in pixels.")
    if box.x >= width or box.y >= height or box.x + box.w <= 0 or box.y + box.h <= 0:
        raise OptionError(
            f"The box {box} lies outside the {width}x{height} frame;"
            " give x,y,w,h in pixels from the top left."
        )
    if box.w > MAX_BOX_IN_FRAMES * width or box.h > MAX_BOX_IN_FRAMES * height:
        raise OptionError(
            f"The box {box} is over {MAX_BOX_IN_FRAMES} times the size of the {width}x{height}"
            " frame; give x,y,w,h in this video's pixels."
        )
