"""The options of a run over one video, apart from those of the algorithms."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from numbers import Integral
from typing import TYPE_CHECKING

from kcfcli.core.errors import OptionError

if TYPE_CHECKING:
    from kcfcli.core.video.source import Source

BOX_FORMATS = ("csv", "mot", "otb")
# The endings that each export may have, where "" is a folder.
EXPORT_ENDINGS = {
    "cvat": (".xml", ".zip", ""),
    **dict.fromkeys(("coco", "yolo", "mot", "crops"), ("", ".zip")),
    "strips": (".png",),
    "video": (".mp4", ".png"),
}
MAX_THREADS = 256
MAX_DETECTION_GAP = 100
AT_START = -1  # the frame of a box at a start that is given as a time
TIME_TOLERANCE = 0.00051  # seconds; Matroska rounds times to milliseconds

Threads = int | Callable[[], int]  # a function, for a number that may grow during the run


@dataclass(frozen=True, order=True)
class Seconds:
    """A time since frame 0."""

    value: float

    def __str__(self) -> str:
        return f"{self.value:.10g}s"


@dataclass(frozen=True)
class Span:
    """The frames to use, by number or time: `start` to `end` inclusive, or to the last for None."""

    start: int | Seconds = 0
    end: int | Seconds | None = None

    def __post_init__(self) -> None:
        start, end = self.start, self.end
        if isinstance(start, int) and start < 0:
            raise OptionError(f"-S is {start}; frames count from 0.")
        if isinstance(end, int) and end < (first := start if isinstance(start, int) else 0):
            raise OptionError(f"-E {end} is before the first frame ({first}); raise it.")
        if isinstance(start, Seconds) and isinstance(end, Seconds) and end < start:
            raise OptionError(f"-E {end} is before -S {start}; raise it.")

    @property
    def mark_frame(self) -> int:
        """The frame to give a box at the start before the video is open. A run resolves it."""
        return self.start if isinstance(self.start, int) else AT_START

    def in_frames(self, source: Source) -> Frames:
        """Return the span from the first frame at or after its start to the last up to its end."""
        start, end = self.start, self.end
        if isinstance(start, Seconds):
            start = source.count_before(start.value - TIME_TOLERANCE)
        if isinstance(end, Seconds):
            end = source.count_before(end.value + TIME_TOLERANCE) - 1
            if source.count(end + 1) == end + 1:
                end = None
        if end is not None and end < start:
            raise OptionError(f"{source} has no frame from -S {self.start} to -E {self.end}.")
        return Frames(start, end)


@dataclass(frozen=True)
class Frames(Span):
    """A span by the numbers of its frames."""

    start: int = 0
    end: int | None = None


def position(given: object, name: str) -> int | Seconds:
    """Return the frame or the time that a user gave for the option or argument `name`."""
    if isinstance(given, Integral) and not isinstance(given, bool):
        return int(given)
    if isinstance(given, timedelta) and given >= timedelta():
        return Seconds(given.total_seconds())
    text = given.strip().lower().replace(",", ".") if isinstance(given, str) else ""
    if re.fullmatch(r"[+-]?\d{1,99}", text):
        return int(text)
    if found := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(s|ms)", text):
        return Seconds(float(found[1]) / (1000 if found[2] == "ms" else 1))
    if re.fullmatch(r"\d+(:[0-5]\d){1,2}(\.\d+)?", text):
        parts = map(float, reversed(text.split(":")))
        return Seconds(sum(part * 60**power for power, part in enumerate(parts)))
    raise OptionError(
        f"{name} is {given!r}; give a frame's number, or a time such as 12.5s, 1:30 or 1:02:30.5."
    )


@dataclass(frozen=True)
class Sampling:
    """Less work for trajectories. Neither option ever enlarges a frame or repeats one.

    Attributes:
        max_side: Scale frames down until their longer side is at most this many pixels.
        fps: Drop frames until there are at most this many a second.
    """

    max_side: int | None = None
    fps: float | None = None

    def __post_init__(self) -> None:
        if self.max_side is not None and self.max_side < 1:
            raise OptionError(f"--max-side is {self.max_side}; give a number of pixels above 0.")
        if self.fps is not None and not 0 < self.fps < float("inf"):
            raise OptionError(f"--fps is {self.fps}; give a number above 0.")


@dataclass(frozen=True)
class Detection:
    """How to find people.

    Attributes:
        model: An object detector with a "person" class: its Hugging Face name, or its folder.
        every: Frames from one detection to the next. The tracker carries boxes between them.
        threshold: The least confidence that counts as a person.
    """

    model: str = "facebook/detr-resnet-50"
    every: int = 10
    threshold: float = 0.7

    def __post_init__(self) -> None:
        if not 1 <= self.every <= MAX_DETECTION_GAP:
            raise OptionError(f"--detect-every is {self.every}; give 1 to {MAX_DETECTION_GAP}.")
        if not 0 < self.threshold < 1:
            raise OptionError(f"--people-threshold is {self.threshold}; give one between 0 and 1.")


@dataclass(frozen=True)
class Export:
    """What `kcf export` writes.

    Attributes:
        format: A key of EXPORT_ENDINGS.
        every: Frames from one image of a training set, or one crop, to the next.
        label: The class of targets that have none.
        images: Whether a training set or a MOTChallenge folder gets its frames.
    """

    format: str
    every: int = 1
    label: str = "object"
    images: bool = True

    def __post_init__(self) -> None:
        if self.every < 1:
            raise OptionError(f"--every is {self.every}; give 1 or more.")
        if self.every > 1 and self.format not in ("coco", "yolo", "crops"):
            raise OptionError(f"--every serves coco, yolo and crops; drop it for {self.format}.")
        if not self.images and self.format in ("crops", "strips", "video"):
            raise OptionError(f"--to {self.format} is only pictures; drop --no-images.")
        if not self.label.strip():
            raise OptionError("--label is empty; give the name of a class.")
