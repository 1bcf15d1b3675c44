"""Where a video's results go. An output is a picklable description; opening it gives a sink."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from kcfcli.core.errors import OptionError
from kcfcli.core.formats.atomic import direct_write, open_output
from kcfcli.core.formats.box_writer import BoxWriter
from kcfcli.core.formats.features.printer import print_rows
from kcfcli.core.formats.features.writer import open_features
from kcfcli.core.formats.numbers import open_numbers
from kcfcli.core.jobs.sampling import Sampler
from kcfcli.core.tracking.box import Mark, Result
from kcfcli.core.tracking.review import Review
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.video.source import Picture, Source

if TYPE_CHECKING:
    from kcfcli.core.trajectories.extractor import Step

Receive = Callable[[np.ndarray], object]


@dataclass(frozen=True)
class Setup:
    """What is known about a run before its first frame.

    Attributes:
        ids: The targets that have marks.
        trajectories: What is extracted, or None.
        frame_count: The frames in the span; exact if trajectories are extracted, else a guess.
        labels: The classes of the targets that have one.
    """

    source: Source
    ids: tuple[str, ...]
    trajectories: TrajectorySettings | None
    sampler: Sampler
    frame_count: int | None
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def extraction(self) -> TrajectorySettings:
        """The settings, for an output that is meaningless without trajectories."""
        if self.trajectories is None:
            raise ValueError("This output needs a job that extracts trajectories.")
        return self.trajectories


class Sink(NamedTuple):
    """An open output. Each frame comes with its targets' results; steps come later than frames."""

    on_frame: Callable[[Picture, dict[str, Result]], None] | None = None
    on_step: Callable[[Step], object] | None = None


class Output(ABC):
    """Something to do with a video's results."""

    needs_pixels: ClassVar[bool] = True  # or only the pictures' numbers and times

    @abstractmethod
    def open(self, setup: Setup) -> AbstractContextManager[Sink]:
        """Give the sink, and finish the output if the block ends without an error."""


@dataclass(frozen=True)
class BoxOutput(Output):
    """Tracked boxes, to standard output for None. `live` writes each row at once, in place."""

    path: Path | None
    format: str = "csv"
    live: bool = False
    needs_pixels = False

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        if self.format == "otb" and len(setup.ids) > 1:
            raise OptionError(
                f"--box-format otb holds one target and {setup.source.name} has {len(setup.ids)};"
                " use csv or mot."
            )
        opened = direct_write(self.path) if self.live and self.path else open_output(self.path)
        with opened as stream:
            writer = BoxWriter(stream, self.format, setup.ids, setup.labels)

            def write(picture: Picture, results: dict[str, Result]) -> None:
                writer.write(picture.number, picture.time, results)
                if self.live:
                    stream.flush()

            yield Sink(on_frame=write)


class ReviewOutput(Output):
    """Notes what is worth checking in each target's track, except where a mark has ended it."""

    needs_pixels = False

    def __init__(self, marks: Iterable[Mark]) -> None:
        self._ends = {(mark.id, mark.frame) for mark in marks if mark.status == "lost"}
        self.reviews: defaultdict[str, Review] = defaultdict(Review)

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        ended: set[str] = set()

        def note(picture: Picture, results: dict[str, Result]) -> None:
            for id, result in results.items():
                if result.status != "lost":
                    ended.discard(id)
                elif (id, picture.number) in self._ends:
                    ended.add(id)
                if id not in ended:
                    self.reviews[id].add(picture.number, result)

        yield Sink(on_frame=note)


@dataclass(frozen=True)
class PeopleOutput(Output):
    """Each frame's boxes as a line for `-H`, to standard output for None."""

    path: Path | None

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        from kcfcli.core.formats.people import people_line

        with open_output(self.path) as stream:

            def write(picture: Picture, results: dict[str, Result]) -> None:
                stream.write(people_line(picture.number, results.values(), setup.source.size))

            yield Sink(on_frame=write)


@dataclass(frozen=True)
class RowOutput(Output):
    """Calls a function with the (n, row_length) feature rows of each frame that has any.

    A context manager that gives the function is entered only once the video is open.
    """

    receive: Receive | AbstractContextManager[Receive]

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        given = self.receive
        with given if isinstance(given, AbstractContextManager) else nullcontext(given) as receive:
            yield Sink(on_step=lambda step: receive(step.rows) if len(step.rows) else None)


@dataclass(frozen=True)
class FeatureOutput(Output):
    """Feature rows, to standard output for None. The name decides the format."""

    path: Path | None

    def open(self, setup: Setup) -> AbstractContextManager[Sink]:
        return RowOutput(open_features(self.path, setup.extraction)).open(setup)


@dataclass(frozen=True)
class PointOutput(Output):
    """A row for each feature row: frameNum, then x and y of each point, oldest first."""

    path: Path

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        names = [f"{axis}{index}" for index in range(setup.extraction.steps + 1) for axis in "xy"]
        width = len(names) + 1

        def text(rows: np.ndarray, separator: bytes) -> memoryview:
            return print_rows(rows, width, separator, trailing=False)

        with open_numbers(self.path, ["frameNum", *names], np.float32, text) as write:
            yield Sink(
                on_step=lambda step: write(
                    np.hstack([step.rows[:, :1], step.points.reshape(-1, width - 1)])
                )
            )


@dataclass(frozen=True)
class HomographyOutput(Output):
    """A row for each frame after the first: its number, then H from the frame before, by rows."""

    path: Path

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        names = [f"h{row}{column}" for row in "123" for column in "123"]

        def text(rows: np.ndarray, separator: bytes) -> bytes:
            return b"".join(separator.join(b"%.17g" % v for v in row) + b"\n" for row in rows)

        with open_numbers(self.path, ["frame", *names], np.float64, text) as write:
            yield Sink(on_step=lambda step: write(np.array([[step.number, *step.homography.flat]])))
