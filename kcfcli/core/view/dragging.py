"""What a drag of the pointer does to a box. All is in the frame's pixels."""

from typing import NamedTuple

import numpy as np

from kcfcli.core.tracking.box import Box

Point = tuple[float, float]
Grip = tuple[bool, bool, bool, bool]  # whether the left, top, right and bottom edge are held
WHOLE: Grip = (True, True, True, True)


class Drag(NamedTuple):
    """Some edges of a box that follow the pointer from where it was pressed."""

    box: Box
    grip: Grip
    anchor: Point

    @classmethod
    def drawing(cls, anchor: Point) -> "Drag":
        """Return the drag that draws a new box."""
        return cls(Box(*anchor, 0, 0), (False, False, True, True), anchor)

    def box_at(self, point: Point) -> Box:
        """Return the box, rounded as --select prints it, so that its --bbox repeats the run."""
        x, y, w, h = self.box
        shift = np.subtract(point, self.anchor)
        corners = np.array([(x, y), (x + w, y + h)]) + np.reshape(self.grip, (2, 2)) * shift
        return Box(*np.round([*corners.min(axis=0), *np.ptp(corners, axis=0)], 1).tolist())


def grip_at(box: Box, point: Point, reach: float) -> Grip | None:
    """Return the edges within reach of a point, all if it is further inside, or None if outside.

    The middle half of even a small box is left for moving it.
    """
    x, y = point[0] - box.x, point[1] - box.y
    if not (-reach <= x <= box.w + reach and -reach <= y <= box.h + reach):
        return None
    across, down = min(reach, box.w / 4), min(reach, box.h / 4)
    grip = x < across, y < down, x > box.w - across, y > box.h - down
    return grip if any(grip) else WHOLE
