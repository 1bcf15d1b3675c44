"""`kcf track`: follow boxes through a video or a camera's frames."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kcfcli.commands import options
from kcfcli.commands.progress import frame_progress
from kcfcli.commands.running import check_files, finish
from kcfcli.commands.sections import SectionedCommand, heading
from kcfcli.core.jobs.settings import Frames, Span
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.settings import TrackerSettings

if TYPE_CHECKING:
    from kcfcli.core.jobs.still import Match
    from kcfcli.core.tracking.box import Mark
    from kcfcli.core.video.source import Source

log = logging.getLogger(__name__)


@click.command(
    "track", cls=SectionedCommand, short_help="Track objects through a video, from their boxes."
)
@click.argument("video", type=options.INPUT, required=False)
@options.box_options
@click.option("--select", is_flag=True, help="Draw the boxes in a window.")
@options.output_option("Write the boxes here in place of standard output.")
@options.box_format_option
@options.render_option("the boxes")
@click.option("--show", is_flag=True, help="Play the tracking in a window, and correct it there.")
@options.threads_option
@heading("Which frames")
@options.span_options
@click.option(
    "--start-image",
    type=options.INPUT,
    metavar="IMAGE",
    help="Start at the frame that best matches this screenshot, on which the boxes were measured.",
)
@click.option(
    "--camera", type=click.IntRange(0, 999), metavar="N", help="Read camera N in place of VIDEO."
)
@heading("Tracking")
@options.tracker_options
def command(
    video: Path | None,
    camera: int | None,
    bbox: tuple[Box, ...],
    bbox_file: Path | None,
    select: bool,
    start_image: Path | None,
    span: Span,
    output: Path | None,
    box_format: str,
    render: Path | None,
    show: bool,
    threads: int,
    tracker: TrackerSettings,
) -> None:
    """Track objects from the boxes that you give, and write their boxes in every frame.

    VIDEO is a video file or a folder of numbered images.

    \b
    Examples:
      kcf track video.mp4 --bbox 120,80,40,60 -o boxes.csv
      kcf track video.mp4 --select --render tracked.mp4
      kcf track --camera 0 --select --show
    """
    if (video is None) == (camera is None):
        raise click.UsageError("Give either VIDEO or --camera N.")
    ways = bool(bbox) + bool(bbox_file) + select
    if ways > 1 or not (ways or show):
        raise click.UsageError("Give the targets by one of --bbox, --bbox-file and --select.")
    if camera is not None and (start_image or (select and span.start)):
        raise click.UsageError("A camera has no earlier frames for --start-image or -S --select.")

    from kcfcli.core.jobs.interactive import live_view
    from kcfcli.core.jobs.outputs import BoxOutput, Output, ReviewOutput
    from kcfcli.core.jobs.render import RenderOutput
    from kcfcli.core.jobs.video_job import VideoJob, VideoRun
    from kcfcli.core.video.camera import Camera
    from kcfcli.core.video.opening import open_video

    check_files(video, [output, render], [bbox_file, start_image])
    outputs: list[Output] = [BoxOutput(output, box_format, live=camera is not None)]
    if render:
        outputs.append(RenderOutput(render))
    with ExitStack() as stack:
        source = open_video(video) if video else stack.enter_context(Camera(camera or 0))
        span = span.in_frames(source)
        match = _match(start_image, source, span) if start_image else None
        first = match.frame if match else span.start
        if select:
            marks = _selected_marks(source, span, first)
            first = min(mark.frame for mark in marks)
        else:
            marks = _given_marks(bbox, bbox_file, video, first, match)
        if not tracker.backward:
            span = replace(span, start=first)
        summary = ReviewOutput(marks)
        job = VideoJob(source, (*outputs, summary), span, marks, tracker, threads=threads)
        steer = stack.enter_context(live_view(source, marks, box_format != "otb")) if show else None
        progress = stack.enter_context(frame_progress(to_stdout=output is None))
        outcome = VideoRun(job, progress, steer).finish()
    for id, review in summary.reviews.items():
        log.info("target %s: %s.", id, review)
    finish(source, outcome)


def _match(still: Path, source: Source, span: Frames) -> Match:
    from kcfcli.core.jobs.still import find_still

    with frame_progress() as progress:
        match = find_still(still, source, span, progress)
    log.info("%s matches frame %d (correlation %.3f).", still, match.frame, match.likeness)
    return match


def _given_marks(
    bbox: Sequence[Box], bbox_file: Path | None, video: Path | None, first: int, match: Match | None
) -> tuple[Mark, ...]:
    from kcfcli.core.formats.boxes import marks_at, read_marks

    marks = read_marks(bbox_file, first).marks_for(video) if bbox_file else marks_at(first, bbox)
    if match is None:
        return marks
    if any(mark.frame != first for mark in marks):
        raise click.UsageError(
            f"--start-image chooses the frame; drop it, or those in {bbox_file}."
        )
    return tuple(mark._replace(box=match.in_frame(mark.box)) for mark in marks)


def _selected_marks(source: Source, span: Frames, first: int) -> tuple[Mark, ...]:
    from kcfcli.core.jobs.interactive import select_marks

    marks = select_marks(source, span, first)
    if not marks:
        raise click.Abort
    start = min(mark.frame for mark in marks)
    if all(mark.frame == start for mark in marks):
        boxes = " ".join(f"--bbox {mark.box}" for mark in marks)
        log.info("next time, in place of --select: %s -S %d", boxes, start)
    else:
        rows = "\n".join(f"{mark.id},{mark.frame},{mark.box}" for mark in marks)
        log.info("next time, give -S %d and a --bbox-file of:\nid,frame,x,y,w,h\n%s", start, rows)
    return tuple(marks)
