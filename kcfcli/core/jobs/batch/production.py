"""Carry out a task in a worker: the one-video job, with its outputs in their batch places."""

import errno
import functools
import logging
from dataclasses import replace
from pathlib import Path

import cv2

from kcfcli.core.errors import KcfError, describe
from kcfcli.core.formats.boxes import read_marks
from kcfcli.core.formats.codebook import StoredCodebook, load_codebook
from kcfcli.core.jobs.batch.discovery import OTB_TRUTH
from kcfcli.core.jobs.batch.feeds import PipeOutput, StreamOutput
from kcfcli.core.jobs.batch.journal import Result
from kcfcli.core.jobs.batch.settings import (
    HOMOGRAPHIES,
    PIPE,
    POINTS,
    RENDER,
    STREAM,
    VECTOR,
    CodebookFile,
)
from kcfcli.core.jobs.batch.task import Delivery, Task, file_size
from kcfcli.core.jobs.batch.worker import Pulse
from kcfcli.core.jobs.outputs import (
    BoxOutput,
    FeatureOutput,
    HomographyOutput,
    Output,
    PointOutput,
)
from kcfcli.core.jobs.recognition.vectors import VectorOutput
from kcfcli.core.jobs.render import RenderOutput
from kcfcli.core.jobs.video_job import Outcome, VideoJob, run_job
from kcfcli.core.tracking.box import Mark

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def produce(task: Task, pulse: Pulse) -> Delivery:
    """Make a task's outputs. They replace the video's earlier ones only once all are whole."""
    cv2.setNumThreads(1)  # Dask limits its workers' BLAS threads, as `kcf` does, but not these.
    task.discard_draft()
    try:
        task.draft.mkdir(parents=True)
        job = _job(task, pulse)
        outcome = _run(job, task, pulse)
        sizes = {output: _publish(task, output) for output in task.recipes}
    except (KcfError, OSError) as error:
        message = describe(error).replace(str(_drafted(task, "")), task.stem)
        message = message.replace(str(task.draft), task.stem)
        causes = (error, error.__cause__)
        full = any(isinstance(cause, OSError) and cause.errno in _DISK_FULL for cause in causes)
        return Delivery(
            Result("failed", message=message), {}, full, isinstance(error, BrokenPipeError)
        )
    finally:
        task.discard_draft()
    trajectories = outcome.trajectories if job.trajectories else None
    return Delivery(Result(outcome.status, outcome.frames, trajectories, 0, outcome.message), sizes)


def _run(job: VideoJob, task: Task, pulse: Pulse) -> Outcome:
    pulse.allow_opening(task.stamp[0])
    return run_job(job, pulse.beat)


def _job(task: Task, pulse: Pulse) -> VideoJob:
    settings, video, wanted = task.settings, task.video, task.recipes
    job = VideoJob(
        Path(video.path),
        tuple(_output(task, output, pulse) for output in wanted),
        settings.span,
        tracker=settings.tracker,
        threads=pulse.cores,
    )
    if settings.only != "features" and (settings.boxes in wanted or RENDER in wanted):
        job = replace(job, marks=_marks(task))
    if settings.only == "boxes" or wanted.keys() == {settings.boxes}:
        return job
    people = Path(video.people_file) if video.people_file else None
    return replace(
        job,
        trajectories=settings.trajectories,
        sampling=settings.sampling,
        people=(settings.detection or people) if settings.trajectories.stabilize else None,
        inside=_track_beforehand(job, task, pulse) if settings.inside else None,
    )


def _marks(task: Task) -> tuple[Mark, ...]:
    files = task.video.box_files
    if task.marks or not files:
        return task.marks
    if len(files) > 1:
        raise KcfError(f"Both {files[0]} and {files[1]} give its boxes; remove one.")
    path = Path(files[0])
    # Only warnings reach the report, and it is no news that OTB's truth has further rows.
    level = logging.INFO if path.name.lower() == OTB_TRUTH else logging.WARNING
    return read_marks(path, task.settings.span.mark_frame, level).marks_for(Path(task.video.path))


def _track_beforehand(job: VideoJob, task: Task, pulse: Pulse) -> Path:
    boxes = task.draft / "inside.csv"
    if not (marks := _marks(task)):
        raise KcfError("--inside needs a box to track, and this video has none.")
    _run(replace(job, outputs=(BoxOutput(boxes),), marks=marks), task, pulse)
    return boxes


def _output(task: Task, output: str, pulse: Pulse) -> Output:
    settings, path = task.settings, _drafted(task, output)
    if output == STREAM:
        return StreamOutput(task.video.name if settings.names else None, pulse)
    if output == PIPE and settings.pipe:
        return PipeOutput(settings.pipe, task.stem)
    if output == VECTOR and settings.codebook:
        return VectorOutput(path, _loaded(settings.codebook))
    if output == RENDER:
        return RenderOutput(path)
    if output == settings.boxes:
        return BoxOutput(path, settings.box_format)
    return {POINTS: PointOutput, HOMOGRAPHIES: HomographyOutput}.get(output, FeatureOutput)(path)


def _drafted(task: Task, suffix: str) -> Path:
    return task.draft / (Path(task.stem).name + suffix)


def _publish(task: Task, output: str) -> dict[str, int]:
    """Move an output to its place, and return the sizes of its files."""
    if output == STREAM:
        return {}
    stem, suffixes = task.stem, [output]
    if output == PIPE and task.settings.pipe:
        suffixes = task.settings.pipe.suffixes
    else:
        _drafted(task, output).replace(stem + output)
    return {suffix: size for suffix in suffixes if (size := file_size(stem + suffix)) is not None}


@functools.lru_cache(maxsize=1)
def _loaded(file: CodebookFile) -> StoredCodebook:
    return load_codebook(file.path)
