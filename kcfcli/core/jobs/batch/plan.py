"""Decide what each video needs: only the outputs that are missing or stale."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.jobs.batch.discovery import Video, absolute, stamp
from kcfcli.core.jobs.batch.journal import Product, Record, Result
from kcfcli.core.jobs.batch.settings import (
    BOXES_CSV,
    BOXES_TEXT,
    PIPE,
    RENDER,
    STREAM,
    VECTOR,
    BatchSettings,
)
from kcfcli.core.jobs.batch.task import Task, file_size
from kcfcli.core.tracking.box import Mark

NO_BOX = Result("empty", message="no box to track")


@dataclass
class Plan:
    """The tasks of a run, and the records of the videos that need none.

    Attributes:
        scope: A digest that is the same for runs that choose their videos in the same way.
    """

    scope: str
    tasks: list[Task] = field(default_factory=list)
    settled: dict[str, Record] = field(default_factory=dict)


def make_plan(
    videos: Iterable[Video],
    marks: Mapping[str, tuple[Mark, ...]],
    settings: BatchSettings,
    records: Mapping[str, Record],
    force: bool,
    choice: str,
) -> Plan:
    """Plan a run over `videos`, which `choice` describes, with their `marks` by name."""
    plan, recipes, output = Plan(_digest(choice)), _Recipes(settings), absolute(settings.output)
    for video in videos:
        given, state = marks.get(video.name, ()), stamp(video)
        wanted = recipes.of(video, state, given)
        stem = os.path.join(output, video.name.replace("/", os.sep))  # noqa: PTH118
        record = records.get(video.name)
        products = record.products if record else {}
        fresh = {}
        if not force:
            _refuse_to_replace_others(video, state, stem, wanted, record)
            fresh = {
                name: product
                for name, recipe in wanted.items()
                if (product := products.get(name)) and _is_fresh(product, recipe, stem)
            }
        lacks_box = settings.only != "features" and settings.boxes not in wanted
        old_boxes = [name for name in (BOXES_CSV, BOXES_TEXT) if lacks_box and name in products]
        note = _out_of_date(stem, old_boxes)
        # The boxes come last, so the first result has the trajectories if any has.
        result = next((product.result for product in fresh.values()), None)
        if stale := {name: recipe for name, recipe in wanted.items() if name not in fresh}:
            kept = result if stale.keys() == {settings.boxes} else None
            plan.tasks.append(Task(video, state, stem, given, stale, kept, settings, note))
        elif result or old_boxes or not products:
            row = (result or NO_BOX).with_note(note)
            plan.settled[video.name] = Record(video.path, state, row, products)
    return plan


def refuse_shared_outputs(videos: Iterable[Video], *, any_case: bool) -> None:
    """Refuse two videos of one name, or with `any_case` of names that differ only in case."""
    paths: dict[str, str] = {}
    for video in videos:
        other = paths.setdefault(video.name.casefold() if any_case else video.name, video.path)
        if other != video.path:
            raise OptionError(
                f"{other} and {video.path} would share the outputs of {video.name}; give a folder"
                " that holds both, or run each with its own -o."
            )


class _Recipes:
    """Digests of all that each output depends on, so that a change redoes no more than it must."""

    def __init__(self, settings: BatchSettings) -> None:
        self._settings = settings
        self._tracking = repr((settings.span, settings.tracker))
        self._extraction = repr(
            (settings.span, settings.trajectories, settings.sampling, settings.detection)
        )
        own = {
            VECTOR: settings.codebook and settings.codebook.digest,
            PIPE: settings.pipe and settings.pipe.words,
        }
        self._extracted = {name: repr(own.get(name)) for name in settings.extracted}
        self._reads_people = settings.trajectories.stabilize and not settings.detection

    def of(self, video: Video, state: tuple[int, int], marks: tuple[Mark, ...]) -> dict[str, str]:
        settings = self._settings
        boxes = marks or [_file_stamp(path) for path in video.box_files]
        tracking = f"{state}{self._tracking}{boxes}" if boxes else ""
        people = self._reads_people and video.people_file and _file_stamp(video.people_file)
        extraction = f"{state}{self._extraction}{people}"
        if settings.inside:
            extraction += f"inside{tracking}"

        recipes = {name: extraction + own for name, own in self._extracted.items()}
        tracking = "" if settings.only == "features" else tracking
        if settings.render and (recipes or tracking):
            recipes[RENDER] = tracking + (extraction if recipes else "")
        if tracking:
            recipes[settings.boxes] = tracking + settings.box_format
        return {name: _digest(recipe) for name, recipe in recipes.items()}


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=12).hexdigest()


def _file_stamp(path: str) -> tuple[int, int]:
    return stamp(Video("", path))


def _out_of_date(stem: str, old_boxes: list[str]) -> str:
    """The report's note on the box files that remain of a video that has lost its box."""
    left = " and ".join(name for name in old_boxes if file_size(stem + name) is not None)
    return left and f"It has no box now, so an earlier run's {left} is out of date."


def _is_fresh(product: Product, recipe: str, stem: str) -> bool:
    return product.recipe == recipe and all(
        file_size(stem + suffix) == size for suffix, size in product.sizes.items()
    )


def _refuse_to_replace_others(
    video: Video, state: tuple[int, int], stem: str, wanted: Iterable[str], record: Record | None
) -> None:
    if record and not _is_same_source(video, state, record):
        if any(made or os.path.lexists(stem + name) for name, made in record.products.items()):
            raise KcfError(
                f"The outputs at {stem} were made from {record.source}, not from {video.path};"
                " choose another -o, or add --force to replace them."
            )
        record = None
    for name in wanted:
        is_ours = name in (PIPE, STREAM) or (record and name in record.products)
        if not is_ours and os.path.lexists(stem + name):
            raise KcfError(
                f"{stem + name} exists and no batch run made it; move it away, choose another -o,"
                " or add --force to replace it."
            )


def _is_same_source(video: Video, state: tuple[int, int], record: Record) -> bool:
    """The same path, the same file by another path, or the same size and time after a move."""
    if record.source == video.path or record.stamp == state:
        return True
    with suppress(OSError):
        return Path(record.source).samefile(video.path)
    return False
