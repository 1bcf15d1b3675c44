"""From a command line to a plan, refusing what can't work before any video is opened."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.atomic import check_outputs
from kcfcli.core.jobs.batch.discovery import Video, absolute, find_named, find_videos
from kcfcli.core.jobs.batch.journal import Journal
from kcfcli.core.jobs.batch.listing import read_listing
from kcfcli.core.jobs.batch.plan import Plan, make_plan, refuse_shared_outputs
from kcfcli.core.jobs.batch.report import REPORT, check_replaceable
from kcfcli.core.jobs.batch.selection import Selection
from kcfcli.core.jobs.batch.settings import BatchSettings, CodebookFile
from kcfcli.core.jobs.batch.targets import assign_marks
from kcfcli.core.jobs.recognition.recipe import recipe_of
from kcfcli.core.tracking.box import Box
from kcfcli.core.video.names import VIDEO_SUFFIXES


class Request(NamedTuple):
    """Which videos a run is for, and their boxes. `force` redoes those that are done."""

    inputs: Sequence[Path]
    listing: Path | None = None
    selection: Selection = Selection()
    boxes: Sequence[Box] = ()
    box_file: Path | None = None
    force: bool = False


def prepare(request: Request, settings: BatchSettings, journal: Journal) -> Plan:
    """Find the videos and decide what each needs. Nothing is written."""
    check_outputs([settings.output / REPORT], [request.box_file])
    if not request.force:
        check_replaceable(settings.output / REPORT)
    found = _discover(request, settings.output)
    videos = [video for video in found if request.selection.wants(video.name)]
    if not videos:
        where = request.listing or ", ".join(map(str, request.inputs))
        raise KcfError(
            f"--include and --exclude leave none of the {len(found)} videos in {where}."
            if found
            else f"No video or image folder in {where}; for an unusual extension, add"
            " --include '*.EXT'."
        )
    refuse_shared_outputs(videos, any_case=_ignores_case(settings.output))

    marks = assign_marks(found, request.boxes, request.box_file, settings.span.mark_frame)
    needs_boxes = "--only boxes" if settings.only == "boxes" else "--inside" * settings.inside
    if needs_boxes and not any(marks.get(video.name) or video.box_files for video in videos):
        raise OptionError(
            f"{needs_boxes} needs boxes and no video has one; give --bbox or --bbox-file, or put"
            " clip.bbox.txt beside clip.mp4."
        )
    ours = (video for video in videos if request.selection.shard.holds(video.name))
    places = sorted(absolute(path) for path in (*request.inputs, request.listing) if path)
    choice = repr((places, request.selection))
    plan = make_plan(ours, marks, settings, journal.records, request.force, choice)
    _spare_inputs(plan, settings, request.box_file)
    return plan


def with_codebook(
    settings: BatchSettings, path: Path, asked: Mapping[str, object]
) -> BatchSettings:
    """Return settings that encode with a codebook, and so extract as its videos were."""
    from kcfcli.core.formats.codebook import load_codebook

    own = recipe_of(load_codebook(path), asked)
    file = CodebookFile(path.absolute(), hashlib.sha256(path.read_bytes()).hexdigest())
    return replace(settings, codebook=file, trajectories=own.trajectories, sampling=own.sampling)


def _spare_inputs(plan: Plan, settings: BatchSettings, box_file: Path | None) -> None:
    """Refuse to write over the box file, or to hand a command a video as its output."""
    box_name = box_file and box_file.resolve().name
    for task in plan.tasks:
        boxes = task.stem + settings.boxes
        if box_name and settings.boxes in task.recipes and boxes.endswith(box_name):
            check_outputs([Path(boxes)], [box_file])
        if settings.pipe and "" in settings.pipe.suffixes:
            with suppress(OSError):
                if os.path.samefile(task.stem, task.video.path):  # noqa: PTH121 (Path is slow)
                    raise OptionError(
                        f"In --pipe, {{}} would be the video {task.video.name} itself; give it an"
                        " ending, as in {}.out, or choose another -o."
                    )


def _discover(request: Request, output: Path) -> list[Video]:
    suffixes = VIDEO_SUFFIXES | request.selection.suffixes
    if request.listing is None:
        return find_videos(request.inputs, suffixes=suffixes, skip=output)
    for folder in request.inputs:
        if not folder.is_dir():
            raise KcfError(f"{folder} is no folder; with --list, name the folders that it is for.")
    if not (listed := read_listing(request.listing, request.inputs)):
        raise KcfError(f"{request.listing} names no video; give a path on each line.")
    return find_named(listed, suffixes=suffixes, skip=output)


def _ignores_case(output: Path) -> bool:
    """Whether the disk takes Clip and clip for one name, as most do on macOS and Windows."""
    for path in (output.absolute(), *output.absolute().parents):
        if path.exists() and path.name != path.name.swapcase():
            twin = path.with_name(path.name.swapcase())
            return twin.exists() and twin.samefile(path)
    return False
