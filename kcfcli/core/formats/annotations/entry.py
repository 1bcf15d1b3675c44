"""What every format of boxes is read into."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kcfcli.core.tracking.box import Box, Status

NO_BOX = Box(math.nan, math.nan, math.nan, math.nan)
NAME_ATTRIBUTE = "kcf_id"  # keeps an id that is no whole number, where a format's must be one


class Image(NamedTuple):
    """What a box was drawn on. Its name is "" for a frame of the video itself."""

    name: str
    size: tuple[int, int] | None


class Entry(NamedTuple):
    """One box of a file. It is NaN or empty where the target is hidden.

    Attributes:
        where: Its place in the file for a message, such as "line 3".
        id: The target's name, or "" if the file gives none.
        label: The target's class, or "".
        image: What it was drawn on, where the frame or the scale depends on the video.
        is_key: False for a box that a labelling tool filled in between two that were drawn.
    """

    where: str
    id: str
    frame: int | None
    box: Box
    status: Status = "tracked"
    label: str = ""
    video: str | None = None
    image: Image | None = None
    is_key: bool = True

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


def image_size(width: Any, height: Any) -> tuple[int, int] | None:
    """Return the size that a document states. Tools write 0, or nothing, if they don't know it."""
    size = round(float(width or 0)), round(float(height or 0))
    return size if min(size) > 1 else None


def track_id(attributes: Mapping[Any, Any]) -> str:
    """Return the target that the attributes of a box on an image name, or ""."""
    id = attributes.get(NAME_ATTRIBUTE) or attributes.get("track_id")
    return "" if id is None or str(id) == "-1" else str(id).strip().removesuffix(".0")


def is_in_shares(box: Box) -> bool:
    """Whether a box seems to be in shares of the frame, and not in pixels."""
    return max(box) <= 1 and min(box.w, box.h) < 1


def is_finite(values: Iterable[float]) -> bool:
    return all(map(math.isfinite, values))
