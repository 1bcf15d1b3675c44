"""The commands as Python functions. Warnings go to the `kcfcli` logger."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kcfcli.core.errors import OptionError
from kcfcli.core.formats.box_writer import CSV_COLUMNS
from kcfcli.core.formats.boxes import marks_at, read_marks
from kcfcli.core.jobs.outputs import Output, Setup, Sink
from kcfcli.core.jobs.settings import Detection, Sampling, Span, position
from kcfcli.core.jobs.video_job import Outcome, VideoJob, VideoRun
from kcfcli.core.threads import usable_cores
from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.settings import TrackerSettings
from kcfcli.core.tracking.targets import Mark
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.video.arrays import Arrays
from kcfcli.core.video.source import Picture, Source

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]
Video = FilePath | Iterable[np.ndarray]
Position = int | str | timedelta

log = logging.getLogger(__name__)


def track(
    video: Video,
    bbox: Iterable[float] | Iterable[Iterable[float]] | Mapping[str, Iterable[float]] | FilePath,
    *,
    start: Position = 0,
    end: Position | None = None,
    threads: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Track targets, as `kcf track` does.

    Args:
        video: A video file, an image folder, or grey or BGR uint8 frames.
        bbox: x, y, w, h in frame `start`; several such boxes, in a list or by id; or a box file.
        start, end: The first and last frames used, counting from 0, or times such as "1:30".
        threads: All cores by default.
        options: Fields of `TrackerSettings`, such as method="classic".

    Returns:
        A row a frame for each target: frame, time, id, x, y, w, h, score and status. Ids are
        integers if all are written so. `attrs["status"]` is "ok" or "damaged".
    """
    import pandas as pd

    source, span, rows = _source(video), _span(start, end), _BoxRows()
    job = VideoJob(
        source,
        (rows,),
        span,
        _marks(bbox, span.mark_frame, source if isinstance(source, Path) else None),
        TrackerSettings(**options),
        threads=_threads(threads),
    )
    outcome = VideoRun(job).finish()
    _warn(source, outcome)
    table = pd.DataFrame(rows.rows, columns=list(CSV_COLUMNS)).astype({"time": float})
    if table["id"].str.fullmatch("0|[1-9][0-9]{0,17}").all():
        table = table.astype({"id": int})
    table.attrs["status"] = outcome.status
    return table


def trajectories(
    video: Video,
    *,
    frame_count: int | None = None,
    start: Position = 0,
    end: Position | None = None,
    max_side: int | None = None,
    fps: float | None = None,
    people: FilePath | None = None,
    inside: FilePath | None = None,
    threads: int | None = None,
    **options: Any,
) -> Iterator[np.ndarray]:
    """Extract trajectories, as `kcf trajectories` does. Inputs are checked before this returns.

    Args:
        video: A video file, an image folder, or grey or BGR uint8 frames.
        frame_count: The number of those frames, if they have no `len`; t_pos depends on it.
        start, end, max_side, fps, inside: As the command's options of these names.
        people: A person-box file, or "auto" to detect people.
        threads: All cores by default.
        options: Fields of `TrajectorySettings`, such as length=20 or stabilize=False.

    Returns:
        An iterator of float32 arrays, one for each frame at which trajectories end, with a row
        for each line that the command would print.
    """
    source = _source(video, frame_count)
    job = VideoJob(
        source,
        span=_span(start, end),
        trajectories=TrajectorySettings(**options),
        sampling=Sampling(max_side, fps),
        people=Detection() if people == "auto" else _path(people),
        inside=_path(inside),
        threads=_threads(threads),
    )
    return _rows(VideoRun(job), source)


class _BoxRows(Output):
    def __init__(self) -> None:
        self.rows: list[tuple[object, ...]] = []

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        yield Sink(on_frame=self._add)

    def _add(self, picture: Picture, results: dict[str, Result]) -> None:
        for id, (box, score, status) in results.items():
            self.rows.append((picture.number, picture.time, id, *box, score, status))


def _rows(run: VideoRun, source: Path | Source) -> Iterator[np.ndarray]:
    yield from (step.rows for step in run if len(step.rows))
    _warn(source, run.outcome)


def _source(video: Video, count: int | None = None) -> Path | Source:
    return Path(video) if isinstance(video, str | os.PathLike) else Arrays(video, count)


def _span(start: Position, end: Position | None) -> Span:
    return Span(position(start, "start"), None if end is None else position(end, "end"))


def _path(path: FilePath | None) -> Path | None:
    return None if path is None else Path(path)


def _threads(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise OptionError(f"threads is {threads}; give 1 or more, or None for all cores.")
    return threads or usable_cores()


def _marks(bbox: Any, start: int, video: Path | None) -> tuple[Mark, ...]:
    if isinstance(bbox, str | os.PathLike):
        return read_marks(Path(bbox), start).marks_for(video)
    if isinstance(bbox, Mapping) and bbox:
        return tuple(Mark(str(id), start, Box.checked(box)) for id, box in bbox.items())
    boxes = list(bbox) if isinstance(bbox, Iterable) else bbox
    is_several = isinstance(boxes, list) and boxes and isinstance(boxes[0], Iterable)
    return marks_at(start, map(Box.checked, boxes if is_several else [boxes]))


def _warn(source: Path | Source, outcome: Outcome) -> None:
    if outcome.message:
        log.warning("%s: %s.", source, outcome.message)
