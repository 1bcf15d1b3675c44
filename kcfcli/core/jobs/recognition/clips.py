"""Clips, as videos, feature files or finished vectors: finding them, and reading their rows."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Literal

from kcfcli.core.errors import KcfError, OptionError, unreadable
from kcfcli.core.formats.features.kinds import FEATURE_SUFFIXES
from kcfcli.core.formats.features.reader import Blocks, read_clips, starts_as_features
from kcfcli.core.formats.paths import video_name
from kcfcli.core.jobs.engine.discovery import Clip, absolute, find_videos, mirror_name
from kcfcli.core.jobs.engine.fingerprint import stamp, stamps_of
from kcfcli.core.jobs.engine.journal import FOLDER, NO_RECORD, Journal, Product
from kcfcli.core.jobs.engine.names import FRAME_VECTORS, POINTS, VECTOR
from kcfcli.core.jobs.engine.task import Outcome
from kcfcli.core.jobs.outputs import Output, Receive, RowOutput
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.jobs.video_job import VideoJob, run_job
from kcfcli.core.trajectories.presets import preset_of
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.video.arrays import Arrays
from kcfcli.core.video.names import VIDEO_SUFFIXES
from kcfcli.core.video.opening import open_video
from kcfcli.core.video.source import Source

STANDARD_INPUT = Clip("standard input", "", kind="features")
ROWS_CHECKED = 32  # of each block, to tell its preset

_FORMAT = re.compile(r"(\.txt|\.csv|\.npy)?(\.gz)?$", re.IGNORECASE)

log = logging.getLogger(__name__)


def find_clips(inputs: Iterable[Path], skip: Path | None = None) -> list[Clip]:
    """The clips that `inputs` name or hold, each once, named as the user would write their paths.

    A folder gives its videos; if it has none, its vectors; and failing those, its feature files.
    """
    clips: dict[str, Clip] = {}
    for path in inputs:
        found = [v._replace(kind=_kind(Path(v.path))) for v in find_videos([path], skip=skip)]
        found = found or _derived_files(path, skip)
        if not found:
            raise KcfError(f"{path} holds no videos, feature files or {VECTOR} files.")
        own = mirror_name(path)
        for clip in found:
            name = (path / clip.name.removeprefix(own).lstrip("/")).as_posix()
            clips.setdefault(clip.path, clip._replace(name=name))
    _refuse_outdated(clip for clip in clips.values() if clip.kind != "video")
    return list(clips.values())


def one_clip_each(paths: Sequence[Path]) -> list[Clip]:
    """The clip that each path names. A folder of clips is refused."""
    for path in paths:
        try:
            path.stat()
        except OSError as error:
            raise unreadable(path, error) from error
    found = {each.path: each for each in find_videos((str(p), absolute(p)) for p in paths)}
    if folder := next((path for path in paths if absolute(path) not in found), None):
        raise OptionError(
            f"{folder} is a folder, and not of one clip's frames; name a clip. `kcf batch"
            " --codebook` encodes folders."
        )
    clips = [found[absolute(p)]._replace(name=p.as_posix(), kind=_kind(p)) for p in paths]
    _refuse_outdated(clip for clip in clips if clip.kind != "video")
    return clips


def read_clip(
    clip: Clip,
    recipe: Recipe,
    receive: Receive,
    run: Callable[[VideoJob], Outcome] = run_job,
    *,
    several: bool = False,
) -> Outcome:
    """Hand over a clip's rows. With `several`, a feature file may hold more clips than one."""
    if clip.kind == "vector":
        raise KcfError(f"{clip.name} is a vector already; this needs its video or features.")
    if clip.kind == "video":
        return run(video_job(clip, recipe, RowOutput(receive)))
    clips = read_features(clip, recipe.trajectories)
    _, blocks = next(clips)
    if several:
        blocks = chain(blocks, (rows for _, more in clips for rows in more))
    outcome = pass_rows(blocks, receive)
    if next(clips, None):
        raise KcfError(f"{clip.name} holds several clips; give one at a time.")
    return outcome


def read_features(clip: Clip, settings: TrajectorySettings) -> Iterator[tuple[str | None, Blocks]]:
    """The name and rows of each clip in a feature file. Rows of the other preset are refused."""

    def checked(blocks: Blocks) -> Blocks:
        for rows in blocks:
            if (preset := preset_of(rows[:ROWS_CHECKED])) not in (None, settings.preset):
                raise KcfError(
                    f"{clip.name} has features of the {preset} preset, where {settings.preset} ones"
                    f" are expected; fit or train with --preset {preset}, or extract anew."
                )
            yield rows

    for name, blocks in read_clips(Path(clip.path) if clip.path else None, settings.row_length):
        yield name, checked(blocks)


def refuse_other_options(clips: Iterable[Clip], recipe: Recipe) -> None:
    """Refuse a feature file that `kcf batch` made by another recipe, if its journal is at hand."""
    wanted, defaults = recipe.flags, "the default options"
    for file, _, product in _batch_products(c for c in clips if c.kind == "features" and c.path):
        is_as_written = stamp(file.path)[:1] == [*product.sizes.values()]
        if product.flags not in (None, wanted) and is_as_written:
            made = product.flags or defaults
            raise KcfError(
                f"{file.name} was extracted with {made}, but would be used with"
                f" {wanted or defaults}; fit or train with {made}, or extract anew."
            )


def open_clip(clip: Clip) -> Source:
    return open_video(Path(clip.path)) if clip.frames is None else Arrays(clip.frames)


def video_job(clip: Clip, recipe: Recipe, output: Output) -> VideoJob:
    """The job that extracts a video's rows."""
    file = clip.people_file
    people = Path(file) if file and recipe.trajectories.stabilize else None
    video = Path(clip.path) if clip.frames is None else Arrays(clip.frames)
    return VideoJob(video, (output,), people=people, **vars(recipe))


def pass_rows(blocks: Blocks, receive: Receive) -> Outcome:
    """Hand over the rows of feature lines, and count them."""
    count = 0
    for rows in blocks:
        receive(rows)
        count += len(rows)
    if count:
        return Outcome("ok", 0, count)
    return Outcome("empty", 0, 0, "no trajectories: it has no lines")


def _kind(path: Path) -> Literal["video", "features", "vector"]:
    name = path.name.lower()
    if (path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()) or path.is_dir():
        return "video"
    if name.endswith(VECTOR):
        return "vector"
    is_pipe = path.is_fifo() or path.is_char_device()
    if is_pipe or name.endswith(FEATURE_SUFFIXES) or starts_as_features(path):
        return "features"
    return "video"


def _derived_files(folder: Path, skip: Path | None) -> list[Clip]:
    files = find_videos([folder], suffixes=FEATURE_SUFFIXES, skip=skip)
    if vectors := [file for file in files if file.name.lower().endswith(VECTOR)]:
        return [file._replace(kind="vector") for file in vectors]
    # Box files, label files and reports end as feature files do, and these start as they do.
    others = (POINTS, FRAME_VECTORS)
    features = [
        file._replace(kind="features")
        for file in files
        if video_name(file.name) != file.name
        or (not file.name.endswith(others) and starts_as_features(Path(file.path)))
    ]
    # A clip's second format would be tested after training on the first.
    by_age = sorted(features, key=lambda file: stamp(file.path)[1:])
    newest = {_FORMAT.sub("", file.name): file for file in by_age}
    if len(newest) < len(features):
        log.info("Some clips have features in several formats; the newest file of each is used.")
    return sorted(newest.values())


def _refuse_outdated(files: Iterable[Clip]) -> None:
    """Refuse a file of `kcf batch` whose video has changed since, where its journal is at hand."""
    made = _batch_products(files)
    sources = {video.path: video for video in find_videos((path, path) for _, path, _ in made)}
    for file, source, product in made:
        if source in sources and product.fingerprint.is_outdated(stamps_of(sources[source])):
            raise KcfError(
                f"{file.name} is out of date, since {source} or its boxes have changed; run"
                " `kcf batch` again."
            )


def _batch_products(files: Iterable[Clip]) -> list[tuple[Clip, str, Product]]:
    """Those of the files that a batch's journal lists, each with its video's path and its entry."""

    @cache
    def journal_above(folder: Path) -> Journal | None:
        if (folder / FOLDER).is_dir():
            return Journal(folder)
        return None if folder == folder.parent else journal_above(folder.parent)

    made = []
    for file in files:
        path = Path(file.path).resolve()
        if journal := journal_above(path.parent):
            own = path.relative_to(journal.folder.parent).as_posix()
            record = journal.records.get(name := video_name(own), NO_RECORD)
            if product := record.products.get(own.removeprefix(name)):
                made.append((file, record.source, product))
    return made
