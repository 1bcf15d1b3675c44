"""Carry out a task in a worker: the one-video job, with its outputs in their batch places."""

import functools
import logging
import math
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2

from kcfcli.core.encoding.settings import VectorSettings
from kcfcli.core.errors import KcfError
from kcfcli.core.formats.atomic import check_writable
from kcfcli.core.formats.benchmarks import is_truth
from kcfcli.core.formats.boxes import read_marks
from kcfcli.core.formats.codebook import StoredCodebook
from kcfcli.core.formats.features.kinds import INCOMPLETE
from kcfcli.core.formats.features.writer import feature_writer
from kcfcli.core.jobs import outputs
from kcfcli.core.jobs.batch.settings import BatchSettings, file_digest
from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.fingerprint import stamp
from kcfcli.core.jobs.engine.names import (
    FRAME_VECTORS,
    HOMOGRAPHIES,
    PIPE,
    POINTS,
    RENDER,
    STALE,
    STREAM,
    VECTOR,
)
from kcfcli.core.jobs.engine.task import Outcome, Pulse, Task
from kcfcli.core.jobs.pooled import run_pooled
from kcfcli.core.jobs.render import RenderOutput
from kcfcli.core.jobs.vectors import FrameVectorOutput, load_encoding, open_vector
from kcfcli.core.jobs.video_job import VideoJob
from kcfcli.core.tracking.box import Mark


def produce(settings: BatchSettings, task: Task, pulse: Pulse) -> Outcome:
    """Make a task's outputs. They replace the video's earlier ones only once all are whole.

    The outcome's value has the size of each file that was made, by suffix.
    """
    cv2.setNumThreads(1)  # Dask limits its workers' BLAS threads, as `kcf` does, but not these.
    stem, draft = settings.stem(task.clip), settings.draft(task.clip)
    files = [output for output in task.outputs if output not in (PIPE, STREAM)]
    before = [stamp(stem + suffix) for suffix in files]
    for suffix in files:
        check_writable(Path(stem + suffix))
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir(parents=True)
        outcome = run_pooled(_job(settings, task, pulse), task.size, pulse)
        # Runs whose output folders lie one inside the other don't see each other's claims.
        if before != [stamp(stem + suffix) for suffix in files]:
            raise KcfError(f"Another program or kcf batch has written {stem}'s outputs meanwhile.")
        for suffix in files:
            (draft / (Path(stem).name + suffix)).replace(stem + suffix)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    piped = settings.pipe.suffixes if settings.pipe and PIPE in task.outputs else []
    sizes = {suffix: found[0] for suffix in files + piped if (found := stamp(stem + suffix))}
    for suffix in sizes:
        Path(stem + suffix + STALE).unlink(missing_ok=True)
    return outcome._replace(value=sizes)


def _job(settings: BatchSettings, task: Task, pulse: Pulse) -> VideoJob:
    video, wanted = task.clip, task.outputs
    made = tuple(_output(settings, video, output, pulse) for output in wanted)
    job = VideoJob(Path(video.path), made, settings.span, tracker=settings.tracker)
    if settings.only != "features" and (settings.boxes in wanted or RENDER in wanted):
        job = replace(job, marks=_marks(settings, video))
    if settings.only == "boxes" or wanted.keys() == {settings.boxes}:
        return job
    inside = settings.draft(video) / "inside.csv" if settings.inside else None
    if inside:
        if not (marks := _marks(settings, video)):
            raise KcfError("--inside needs a box to track, and this video has none.")
        tracking = replace(job, outputs=(outputs.BoxOutput(inside),), marks=marks)
        run_pooled(tracking, task.size, pulse)
    people = Path(video.people_file) if video.people_file else None
    return replace(
        job,
        trajectories=settings.trajectories,
        sampling=settings.sampling,
        people=(settings.detection or people) if settings.trajectories.stabilize else None,
        inside=inside,
    )


def _marks(settings: BatchSettings, video: Clip) -> tuple[Mark, ...]:
    files, frame, path = video.box_files, settings.span.mark_frame, Path(video.path)
    if video.marks or not files:
        return video.marks
    if is_truth(Path(files[0]).name):
        # Only warnings reach the report, and it is no news that the truth has further rows.
        return read_marks(path, frame, logging.INFO).marks_for(path)
    if len(files) > 1:
        raise KcfError(f"Both {files[0]} and {files[1]} give its boxes; remove one.")
    return read_marks(Path(files[0]), frame, logging.WARNING).marks_for(path)


def _output(settings: BatchSettings, video: Clip, output: str, pulse: Pulse) -> outputs.Output:
    stem = settings.stem(video)
    path = settings.draft(video) / (Path(stem).name + output)
    if output == STREAM:
        name = video.name.replace("\n", "\\n").replace("\r", "\\r")
        title = os.fsencode(f"# {name}\n") if settings.names else b""
        return outputs.RowOutput(_lines_into(_standard_output(pulse), settings, title))
    if output == PIPE and settings.pipe:
        return outputs.RowOutput(_lines_into(settings.pipe.feeding(stem), settings))
    if output in (VECTOR, FRAME_VECTORS) and settings.codebook:
        stored, layout = _encoding(settings.codebook, settings.codebook_digest)
        if settings.per_frame:
            return FrameVectorOutput(path, stored, settings.per_frame)
        return outputs.RowOutput(open_vector(path, stored, layout))
    if output == settings.boxes:
        return outputs.BoxOutput(path, settings.box_format)
    if output == RENDER:
        return RenderOutput(path)
    kinds = {POINTS: outputs.PointOutput, HOMOGRAPHIES: outputs.HomographyOutput}
    return kinds.get(output, outputs.FeatureOutput)(path)


@contextmanager
def _lines_into(
    opening: AbstractContextManager[Any], settings: BatchSettings, title: bytes = b""
) -> Iterator[outputs.Receive]:
    with opening as stream, feature_writer(stream, settings.trajectories, title=title) as write:
        yield write


@contextmanager
def _standard_output(pulse: Pulse) -> Iterator[Any]:
    def write(data: bytes) -> None:
        grace, pulse.grace = pulse.grace, math.inf  # A slow reader, a pager say, is no hang.
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        pulse.beat()
        pulse.grace = grace

    try:
        yield SimpleNamespace(write=write)
    except Exception:
        write(INCOMPLETE)
        raise


@functools.lru_cache(maxsize=1)
def _encoding(path: Path, digest: str) -> tuple[StoredCodebook, VectorSettings]:
    encoding = load_encoding(path)
    if not digest.startswith(file_digest(path)):
        raise KcfError(f"{path} has changed since the run began; run again.")
    return encoding
