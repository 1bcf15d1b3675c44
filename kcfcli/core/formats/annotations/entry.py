"""What every format of boxes is read into."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kcfcli.core.tracking.box import Box, Status

NO_BOX = Box(math.nan, math.nan, math.nan, math.nan)


class Entry(NamedTuple):
    """One box of a file. It is NaN or empty where the target is hidden.

    Attributes:
        where: Its place in the file for a message, such as "line 3".
        id: The target's name, or "" if the file gives none.
        label: The target's class, or "".
    """

    where: str
    id: str
    frame: int | None
    box: Box
    status: Status = "tracked"
    label: str = ""
    video: str | None = None

    @property
    def has_box(self) -> bool:
        return is_finite(self.box) and self.box.w > 0 and self.box.h > 0

    @property
    def is_present(self) -> bool:
        """Whether the file says that the target is in this box."""
        return self.status != "lost" and self.has_box


@dataclass
class Annotations:
    """The contents of a box file.

    Attributes:
        notes: What the user should know of how it was read.
        is_bare: It has a row a frame and nothing else, so only its first row starts a track.
        first_frame: The frame of that row, where the folder around the file tells.
        doubt: Why rows without a frame can't be taken for frames 0, 1, 2 and so on.
    """

    entries: list[Entry]
    notes: list[str] = field(default_factory=list)
    is_bare: bool = False
    first_frame: int | None = None
    doubt: str = ""


def enclosing(points: Sequence[float]) -> Box:
    """Return the box around the points x1, y1, x2, y2, ..."""
    if not is_finite(points):
        return NO_BOX
    xs, ys = points[::2], points[1::2]
    return Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))


def is_finite(values: Iterable[float]) -> bool:
    return all(map(math.isfinite, values))
