"""Where a target is and how large, kept within sensible bounds."""

from dataclasses import dataclass

from kcfcli.core.tracking.box import Box

SMALLEST_SIDE = 4


def clamp(value: float, least: float, most: float) -> float:
    """Return the number in a range that is nearest to `value`."""
    return min(max(value, least), most)


@dataclass
class Pose:
    """A target's centre and size in a frame of `frame_width` x `frame_height` pixels."""

    x: float
    y: float
    w: float
    h: float
    frame_width: int
    frame_height: int

    @classmethod
    def of(cls, box: Box, frame_width: int, frame_height: int) -> "Pose":
        """Return the pose of the part of a box that is in the frame."""
        box = _clipped(box, frame_width, frame_height)
        return cls(*box.centre, box.w, box.h, frame_width, frame_height)

    def move(self, dx: float, dy: float) -> None:
        """Shift the centre, which stays in the frame."""
        self.x = clamp(self.x + dx, 0, self.frame_width)
        self.y = clamp(self.y + dy, 0, self.frame_height)

    def grow(self, factor: float) -> float:
        """Scale the size, though not to nothing or past the frame, and return the factor used."""
        least = min(SMALLEST_SIDE / min(self.w, self.h), 1)
        most = max(min(self.frame_width / self.w, self.frame_height / self.h), 1)
        factor = clamp(factor, least, most)
        self.w *= factor
        self.h *= factor
        return factor

    def box(self) -> Box:
        """Return the part of the target's box that is in the frame."""
        box = Box.around(self.x, self.y, self.w, self.h)
        return _clipped(box, self.frame_width, self.frame_height)


def _clipped(box: Box, width: int, height: int) -> Box:
    left, top = max(box.x, 0.0), max(box.y, 0.0)
    return Box(left, top, min(box.x + box.w, width) - left, min(box.y + box.h, height) - top)
