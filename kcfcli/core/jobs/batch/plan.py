"""Decide what each video needs: only the outputs that are missing or stale. Nothing is written."""

import os
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.atomic import check_outputs, identity
from kcfcli.core.jobs.batch.report import REPORT, check_replaceable
from kcfcli.core.jobs.batch.selection import Selection
from kcfcli.core.jobs.batch.settings import BatchSettings
from kcfcli.core.jobs.engine import format1
from kcfcli.core.jobs.engine.discovery import Clip
from kcfcli.core.jobs.engine.fingerprint import Fingerprint, Stamp, recipe_digest, stamp, stamps_of
from kcfcli.core.jobs.engine.journal import NO_RECORD, Journal, Product, Record
from kcfcli.core.jobs.engine.names import (
    BOXES_CSV,
    BOXES_TEXT,
    FRAME_VECTORS,
    PIPE,
    RENDER,
    STREAM,
    VECTOR,
)
from kcfcli.core.jobs.engine.task import Outcome, Task
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.tracking.box import Mark

NO_BOX = Outcome("empty", message="no box to track")

Wanted = dict[str, Fingerprint]  # by output


class Plan:
    """What a run is to do. Making it refuses what can't work, before any video is opened.

    Args:
        force: Redo the videos that are done, and replace files that were made of something else.

    Attributes:
        done: How many of the videos that need no task have each status.
        updates: The records that have to change before any task starts, by name.
        outdated: The files that were made of an input which has changed since.
    """

    def __init__(self, selection: Selection, settings: BatchSettings, force: bool = False) -> None:
        self.selection, self.settings, self._force = selection, settings, force
        self.tasks: list[Task] = []
        self.done: Counter[str] = Counter()
        self.updates: dict[str, Record] = {}
        self.outdated: list[str] = []
        self._recipes = cache(self._recipes_for)

        check_outputs([settings.output / REPORT], [selection.bbox_file])
        if not force:
            check_replaceable(settings.output / REPORT)
        videos = selection.videos(settings.output, settings.span.mark_frame)
        needs_boxes = "--only boxes" if settings.only == "boxes" else "--inside" * settings.inside
        if needs_boxes and not any(video.marks or video.box_files for video in videos):
            raise OptionError(
                f"{needs_boxes} needs boxes and no video has one; give --bbox or --bbox-file, or"
                " put clip.bbox.txt beside clip.mp4."
            )
        self.journal = Journal(settings.output)
        for video in videos:
            if selection.is_in_shard(video.name):
                self._add(video)
        self._spare_inputs()

    def note_on_boxes(self, video: Clip, record: Record) -> str:
        """The report's note on the box files that remain of a video that has lost its box."""
        if video.marks or video.box_files or self.settings.only == "features":
            return ""
        ours = (suffix for suffix in (BOXES_CSV, BOXES_TEXT) if suffix in record.products)
        left = " and ".join(suffix for suffix in ours if stamp(self.settings.stem(video) + suffix))
        return left and f"It has no box now, so an earlier run's {left} is out of date."

    def _add(self, video: Clip) -> None:
        stem, stamps = self.settings.stem(video), stamps_of(video)
        wanted = {
            output: Fingerprint(recipe, {name: stamps[name] for name in inputs})
            for output, recipe, inputs in self._recipes(video.marks, bool(video.box_files))
        }
        before = self.journal.records.get(video.name, NO_RECORD)
        if not self._force:
            _refuse_to_replace_others(video, stamps, stem, wanted, before)
        products, row = dict(before.products), before.outcome
        for output, made in before.products.items():
            if made is None or made.fingerprint.is_outdated(stamps):
                self.outdated += [stem + suffix for suffix in (made.sizes if made else [output])]
                del products[output]
                row = None
            elif output in wanted and self._is_from_format_1(video, output, made, wanted):
                products[output] = made._replace(fingerprint=wanted[output])
        stale = {
            output: fingerprint
            for output, fingerprint in wanted.items()
            if self._force or not _is_current(products.get(output), fingerprint, stem)
        }
        record = Record(video.path, row, products)
        if stale:
            self.tasks.append(Task(len(self.tasks), video, sum(stamps["video"][:1]), stale))
            if products == before.products and (not products or before.source == video.path):
                return
        elif wanted or not products or products.keys() & {BOXES_CSV, BOXES_TEXT}:
            # The boxes come last, so the first outcome has the trajectories if any has.
            first = products[next(iter(wanted))] if wanted else None
            row = (first.outcome if first else NO_BOX).with_note(self.note_on_boxes(video, record))
            record = Record(video.path, row, products)
            self.done[row.status] += 1
        if record != before:
            self.updates[video.name] = record

    def _recipes_for(
        self, marks: tuple[Mark, ...], has_box_file: bool
    ) -> list[tuple[str, str, list[str]]]:
        """Each output of a video with such boxes: its suffix, its recipe and its inputs."""
        settings, box_file = self.settings, ["boxes"] * (has_box_file and not marks)
        given = [(mark.id, mark.frame, *mark.box, *mark[3:]) for mark in marks]
        tracking = recipe_digest(["tracker"], settings.span, settings.tracker, marks=given)
        recipe = Recipe(settings.trajectories, settings.sampling)
        extraction = recipe.digest(
            settings.span, settings.detection, inside=settings.inside and tracking
        )
        reads_people = settings.trajectories.stabilize and not settings.detection
        inputs = ["video", *["people"] * reads_people, *box_file * settings.inside]
        recipes = []
        for output in settings.extracted:
            encoder, own = ["encoder"] * (output in (VECTOR, FRAME_VECTORS)), self._own(output)
            recipes.append((output, recipe_digest(encoder, extraction=extraction, own=own), inputs))
        is_tracked = bool(marks or has_box_file) and settings.only != "features"
        if settings.render and (recipes or is_tracked):
            both = recipe_digest([], boxes=is_tracked and tracking, trails=recipes and extraction)
            read = (inputs if recipes else ["video"]) + box_file * is_tracked
            recipes.append((RENDER, both, read))
        if is_tracked:
            boxes = recipe_digest([], tracking=tracking, box_format=settings.box_format)
            recipes.append((settings.boxes, boxes, ["video", *box_file]))
        return recipes

    def _own(self, output: str) -> object:
        """What an output depends on besides the trajectories."""
        pipe, codebook = self.settings.pipe, self.settings.codebook_digest
        framed = codebook, self.settings.per_frame
        return {VECTOR: codebook, FRAME_VECTORS: framed, PIPE: pipe and pipe.words}.get(output)

    def _is_from_format_1(self, video: Clip, output: str, made: Product, wanted: Wanted) -> bool:
        """Whether an output is what is wanted, under the digest that it had in that format."""
        settings, (recipe, stamps) = self.settings, made.fingerprint
        if recipe == wanted[output].recipe or settings.inside or output not in settings.extracted:
            return False
        groups = (settings.span, settings.trajectories, settings.sampling, settings.detection)
        people = wanted[output].stamps.get("people")
        if recipe != format1.batch_digest(stamps["video"], people, groups, self._own(output)):
            return False
        from kcfcli.core.video.misread import was_misread  # only now, since it loads PyAV

        return not was_misread(video.path, settings.sampling.fps)

    def _spare_inputs(self) -> None:
        """Refuse to write over the box file, or to hand a command a video as its output."""
        settings, box_file = self.settings, self.selection.bbox_file
        box_name = box_file and box_file.resolve().name
        for task in self.tasks:
            if box_name and settings.boxes in task.outputs:
                boxes = settings.stem(task.clip) + settings.boxes
                if boxes.endswith(box_name):
                    check_outputs([Path(boxes)], [box_file])
            is_bare = settings.pipe and "" in settings.pipe.suffixes
            if is_bare and _is_same_file(settings.stem(task.clip), task.clip.path):
                raise OptionError(
                    f"In --pipe, {{}} would be the video {task.clip.name} itself; give it an"
                    " ending, as in {}.out, or choose another --output."
                )


def _is_current(made: Product | None, wanted: Fingerprint, stem: str) -> bool:
    return (
        made is not None
        and made.fingerprint.matches(wanted)
        and all(stamp(stem + suffix)[:1] == [size] for suffix, size in made.sizes.items())
    )


def _refuse_to_replace_others(
    video: Clip, stamps: dict[str, Stamp], stem: str, wanted: Wanted, record: Record
) -> None:
    # A video that was only moved has kept its size and time.
    made = (product.fingerprint for product in record.products.values() if product)
    is_changed = {"video" in each.changed_inputs(stamps) for each in made} == {True}
    if is_changed and record.source != video.path and not _is_same_file(record.source, video.path):
        raise KcfError(
            f"The outputs at {stem} were made from {record.source}, not from {video.path};"
            " choose another --output, or add --force to replace them."
        )
    for output in wanted.keys() - record.products.keys() - {PIPE, STREAM}:
        if os.path.lexists(stem + output):
            raise KcfError(
                f"{stem + output} exists and no batch run made it; move it away, choose another"
                " --output, or add --force to replace it."
            )


def _is_same_file(one: str, other: str) -> bool:
    with suppress(OSError):
        return identity(one) == identity(other)
    return False
