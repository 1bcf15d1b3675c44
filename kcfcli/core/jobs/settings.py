"""The options of a run over one video, apart from those of the algorithms."""

from collections.abc import Callable
from dataclasses import dataclass

from kcfcli.core.errors import OptionError

BOX_FORMATS = ("csv", "mot", "otb")
MAX_THREADS = 256
MAX_DETECTION_GAP = 100

Threads = int | Callable[[], int]  # a function, for a number that may grow during the run


@dataclass(frozen=True)
class Span:
    """The frames to use, counted from 0: `start` to `end` inclusive, or to the last for None."""

    start: int = 0
    end: int | None = None

    def __post_init__(self) -> None:
        if self.start < 0:
            raise OptionError(f"-S is {self.start}; frames count from 0.")
        if self.end is not None and self.end < self.start:
            raise OptionError(f"-E {self.end} is before the first frame ({self.start}); raise it.")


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
