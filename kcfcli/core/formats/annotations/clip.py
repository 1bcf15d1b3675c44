"""What every format of boxes is written from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from kcfcli.core.formats.annotations.entry import Entry
from kcfcli.core.tracking.box import Box


class Target(NamedTuple):
    """A target, with its rows for the frames in which it is present, in their order.

    Attributes:
        number: Its id in the formats that allow only whole numbers.
    """

    id: str
    number: int
    label: str
    boxes: dict[int, Entry]


@dataclass(frozen=True)
class Clip:
    """A video and its targets.

    Attributes:
        frame_names: What each frame of the video is called as an image.
        frames: The frames to export, in order.
    """

    name: str
    size: tuple[int, int]
    rate: float
    frame_names: list[str]
    frames: list[int]
    targets: list[Target]

    @cached_property
    def labels(self) -> list[str]:
        """The classes, sorted, so that videos with the same classes number them alike."""
        return sorted({target.label for target in self.targets})

    def before(self, end: int) -> "Clip":
        """Return the clip without frame `end` and those after it."""
        targets = [
            target._replace(boxes={n: entry for n, entry in target.boxes.items() if n < end})
            for target in self.targets
        ]
        frames = [frame for frame in self.frames if frame < end]
        return replace(self, frame_names=self.frame_names[:end], frames=frames, targets=targets)

    def boxes_in(self, frame: int) -> Iterator[tuple[Target, Box]]:
        """Yield the targets that a frame shows, each with the part of its box inside the frame."""
        for target in self._present.get(frame, ()):
            if box := self.inside(target.boxes[frame].box):
                yield target, box

    def inside(self, box: Box) -> Box | None:
        """Return the part of a box that lies in the frame, if it has one."""
        x, y, w, h = box
        left, top = max(x, 0.0), max(y, 0.0)
        w, h = min(x + w, self.size[0]) - left, min(y + h, self.size[1]) - top
        return Box(left, top, w, h) if w >= 0.01 and h >= 0.01 else None

    @cached_property
    def _present(self) -> dict[int, list[Target]]:
        present: dict[int, list[Target]] = {}
        for target in self.targets:
            for frame in target.boxes:
                present.setdefault(frame, []).append(target)
        return present
