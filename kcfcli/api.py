"""The commands as Python functions. Warnings go to the `kcfcli` logger."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from kcfcli.core.arguments import as_keywords, checked_path, make, naming_keywords, plain
from kcfcli.core.errors import OptionError
from kcfcli.core.formats.annotations.columns import COLUMNS
from kcfcli.core.formats.box_writer import csv_columns
from kcfcli.core.formats.boxes import BoxSource, marks_at, read_marks
from kcfcli.core.formats.table import parse_table
from kcfcli.core.jobs.outputs import Output, Setup, Sink
from kcfcli.core.jobs.settings import MAX_THREADS, Detection, Sampling, Span, position
from kcfcli.core.jobs.video_job import Outcome, VideoJob, VideoRun
from kcfcli.core.threads import usable_cores
from kcfcli.core.tracking.box import Box, Mark, Result
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.video.arrays import Arrays
from kcfcli.core.video.source import Picture, Source

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]
Video = FilePath | Iterable[np.ndarray]
Boxes: TypeAlias = "FilePath | pd.DataFrame"
Position = int | str | timedelta

log = logging.getLogger(__name__)


@naming_keywords()
def track(
    video: Video,
    bbox: Iterable[float] | Iterable[Iterable[float]] | Mapping[str, Iterable[float]] | Boxes,
    *,
    start: Position = 0,
    end: Position | None = None,
    threads: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Track targets, as `kcf track` does.

    Args:
        video: A video file, an image folder, or grey or BGR uint8 frames.
        bbox: x, y, w, h in frame `start`; several such boxes, in a list or by id; or a box file,
            or a DataFrame with its columns.
        start, end: The first and last frames used, counting from 0, or times such as "1:30".
        threads: All cores by default.
        options: Fields of `TrackerSettings`, such as online=True or backward=True.

    Returns:
        A row a frame for each target: frame, time, id, x, y, w, h, score, status and, if the boxes
        have one, label. Ids are integers if all are written so.
        `attrs["status"]` is "ok" or "damaged".
    """
    import pandas as pd

    source, span, rows = _source(video), _span(start, end), _BoxRows()
    job = VideoJob(
        source,
        (rows,),
        span,
        _marks(bbox, span.mark_frame, source),
        make(TrackerSettings, **options),
        threads=_threads(threads),
    )
    outcome = VideoRun(job).finish()
    _warn(source, outcome)
    table = pd.DataFrame(rows.rows, columns=rows.columns).astype({"time": float})
    if table["id"].str.fullmatch("0|[1-9][0-9]{0,17}").all():
        table = table.astype({"id": int})
    table.attrs["status"] = outcome.status
    return table


@naming_keywords()
def trajectories(
    video: Video,
    *,
    frame_count: int | None = None,
    start: Position = 0,
    end: Position | None = None,
    max_side: int | None = None,
    fps: float | None = None,
    people: Boxes | None = None,
    inside: Boxes | None = None,
    threads: int | None = None,
    **options: Any,
) -> Iterator[np.ndarray]:
    """Extract trajectories, as `kcf trajectories` does. Inputs are checked before this returns.

    Args:
        video: A video file, an image folder, or grey or BGR uint8 frames.
        frame_count: The number of those frames, if they have no `len`; t_pos depends on it.
        start, end, max_side, fps, inside: As the command's options of these names.
        people: A person-box file, a DataFrame of boxes, or "auto" to detect people.
        threads: All cores by default.
        options: Fields of `TrajectorySettings`, such as length=20 or stabilize=False.

    Returns:
        An iterator of float32 arrays, one for each frame at which trajectories end, with a row
        for each line that the command would print.
    """
    source = _source(video, plain("frame_count", frame_count, int | None))
    is_auto = isinstance(people, str) and people == "auto"
    job = VideoJob(
        source,
        span=_span(start, end),
        trajectories=make(TrajectorySettings, **options),
        sampling=make(Sampling, max_side=max_side, fps=fps),
        people=Detection() if is_auto else _boxes("people", people),
        inside=_boxes("inside", inside),
        threads=_threads(threads),
    )
    return _rows(VideoRun(job), source)


class _BoxRows(Output):
    needs_pixels = False

    def __init__(self) -> None:
        self.rows: list[tuple[object, ...]] = []

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        self._labels, self.columns = setup.labels, csv_columns(setup.labels)
        yield Sink(on_frame=self._add)

    def _add(self, picture: Picture, results: dict[str, Result]) -> None:
        for id, (box, score, status) in results.items():
            label = [self._labels.get(id, "")] if self._labels else []
            self.rows.append((picture.number, picture.time, id, *box, score, status, *label))


def _rows(run: VideoRun, source: Path | Source) -> Iterator[np.ndarray]:
    with naming_keywords():
        yield from (step.rows for step in run if len(step.rows))
    _warn(source, run.outcome)


def _source(video: Video, count: int | None = None) -> Path | Source:
    if isinstance(video, str | os.PathLike):
        return checked_path("video", video)
    if count is not None and count < 1:
        raise OptionError(f"frame_count is {count}; give 1 or more.")
    if not np.iterable(video):
        raise OptionError(f"video is {video!r:.60}; give a path, or an iterable of frames.")
    return Arrays(video, count)


def _span(start: Position, end: Position | None) -> Span:
    first = position(plain("start", start, Any), "start")
    return Span(first, None if end is None else position(plain("end", end, Any), "end"))


def _is_table(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def _boxes(name: str, boxes: Any) -> BoxSource | None:
    """A DataFrame is read as its CSV would be, so that it means what a box file does."""
    if _is_table(boxes):
        has_index = any(name is not None and name not in boxes for name in boxes.index.names)
        text = boxes.convert_dtypes().to_csv(index=has_index, lineterminator="\n")
        if all(isinstance(column, int) for column in boxes):  # made from an array
            text = "x,y,w,h\n" * (name == "bbox" and boxes.shape[1] == 4) + text.partition("\n")[2]
        return parse_table(text, Path(f"The DataFrame for {name}"), COLUMNS)
    if not isinstance(boxes, str | os.PathLike | None):
        raise OptionError(f"{name} is {boxes!r:.60}; give the path of a box file, or a DataFrame.")
    return None if boxes is None else checked_path(name, boxes)


def _threads(threads: int | None) -> int:
    threads = plain("threads", threads, int | None)
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise OptionError(f"threads is {threads}; give 1 to {MAX_THREADS}, or None for all cores.")
    return threads or usable_cores()


def _marks(bbox: Any, start: int, video: Path | Source) -> tuple[Mark, ...]:
    if (isinstance(bbox, str | os.PathLike) or _is_table(bbox)) and (file := _boxes("bbox", bbox)):
        return read_marks(file, start).marks_for(video)
    if isinstance(bbox, Mapping) and bbox:
        return tuple(Mark(str(id), start, Box.checked(box)) for id, box in bbox.items())
    boxes = list(bbox) if np.iterable(bbox) and not isinstance(bbox, bytes) else bbox
    is_several = isinstance(boxes, list) and boxes and np.iterable(boxes[0])
    return marks_at(start, map(Box.checked, boxes if is_several else [boxes]))


def _warn(source: Path | Source, outcome: Outcome) -> None:
    if outcome.message:
        log.warning("%s: %s.", source, as_keywords(outcome.message))
