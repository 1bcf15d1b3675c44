"""Clips, as videos, feature files or finished vectors: finding them, and reading their rows."""

import logging
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.features.kinds import FEATURE_SUFFIXES
from kcfcli.core.formats.features.reader import read_clips, starts_as_features
from kcfcli.core.jobs.batch.discovery import Video, find_videos, mirror_name, stamp
from kcfcli.core.jobs.batch.settings import POINTS
from kcfcli.core.jobs.outputs import RowOutput
from kcfcli.core.jobs.recognition.recipe import Recipe
from kcfcli.core.jobs.settings import Threads
from kcfcli.core.jobs.video_job import Outcome, Progress, VideoJob, run_job

VECTOR_SUFFIX = ".fv.npy"

Kind = Literal["video", "features", "vector"]
Receive = Callable[[np.ndarray], object]

_MADE_FROM_VIDEO = re.compile(r"(\.features)(\.txt|\.csv|\.npy)?(\.gz)?$|\.fv\.npy$", re.IGNORECASE)
_FORMAT = re.compile(r"(\.txt|\.csv|\.npy)?(\.gz)?$", re.IGNORECASE)

log = logging.getLogger(__name__)


class Clip(NamedTuple):
    """A clip on disk. Its name is its path as the user would write it."""

    name: str
    video: Video
    kind: Kind

    @property
    def path(self) -> Path:
        return Path(self.video.path)


def find_clips(inputs: Iterable[Path], skip: Path | None = None) -> list[Clip]:
    """The clips that `inputs` name or hold, each once.

    A folder gives its videos; if it has none, its vectors; and failing those, its feature files.
    """
    clips: dict[str, Clip] = {}
    for path in inputs:
        found = [(video, _kind(Path(video.path))) for video in find_videos([path], skip=skip)]
        found = found or _derived_files(path, skip)
        if not found:
            raise KcfError(f"{path} holds no videos, feature files or {VECTOR_SUFFIX} files.")
        own = mirror_name(path)
        for video, kind in found:
            name = (path / video.name.removeprefix(own).lstrip("/")).as_posix()
            clips.setdefault(video.path, Clip(name, video, kind))
    return list(clips.values())


def video_name(name: str) -> str:
    """a/clip.mp4 for a/clip.mp4.features.txt and the other files that `kcf batch` makes of it."""
    return _MADE_FROM_VIDEO.sub("", name)


def read_clip(
    clip: Clip,
    recipe: Recipe,
    receive: Receive,
    threads: Threads = 1,
    progress: Progress | None = None,
    *,
    several: bool = False,
) -> Outcome:
    """Hand over a clip's rows. With `several`, a feature file may hold more clips than one."""
    if clip.kind == "vector":
        raise KcfError(f"{clip.name} is a vector already; this needs its video or features.")
    if clip.kind == "video":
        people = clip.video.people_file if recipe.trajectories.stabilize else None
        job = VideoJob(
            clip.path,
            (RowOutput(receive),),
            trajectories=recipe.trajectories,
            sampling=recipe.sampling,
            people=Path(people) if people else None,
            threads=threads,
        )
        return run_job(job, progress)
    return read_lines(clip.path, recipe, receive, several=several)


def read_lines(
    path: Path | None, recipe: Recipe, receive: Receive, *, several: bool = False
) -> Outcome:
    """As `read_clip`, for a feature file, or standard input for None."""
    count = 0
    for index, (_, blocks) in enumerate(read_clips(path, recipe.trajectories.row_length)):
        if index and not several:
            raise KcfError(f"{path or 'standard input'} holds several clips; give one at a time.")
        for rows in blocks:
            receive(rows)
            count += len(rows)
    return lines_outcome(count)


def lines_outcome(count: int) -> Outcome:
    """The outcome of reading `count` feature lines."""
    if count:
        return Outcome("ok", 0, count, "")
    return Outcome("empty", 0, 0, "no trajectories: it has no lines")


def _kind(path: Path) -> Kind:
    name = path.name.lower()
    if path.is_dir():
        return "video"
    if name.endswith(VECTOR_SUFFIX):
        return "vector"
    is_pipe = path.is_fifo() or path.is_char_device()
    if is_pipe or name.endswith(FEATURE_SUFFIXES) or starts_as_features(path):
        return "features"
    return "video"


def _derived_files(folder: Path, skip: Path | None) -> list[tuple[Video, Kind]]:
    files = find_videos([folder], suffixes=FEATURE_SUFFIXES, skip=skip)
    if vectors := [file for file in files if file.name.lower().endswith(VECTOR_SUFFIX)]:
        return [(file, "vector") for file in vectors]
    # Box files, label files and reports end as feature files do, and long points start as they do.
    features = [
        file
        for file in files
        if video_name(file.name) != file.name
        or (not file.name.endswith(POINTS) and starts_as_features(Path(file.path)))
    ]
    return [(file, "features") for file in _one_format_each(features)]


def _one_format_each(files: list[Video]) -> list[Video]:
    """The newest file of each clip. A second copy would be tested after training on the first."""
    by_age = sorted(files, key=lambda file: stamp(file)[1])
    newest = {_FORMAT.sub("", file.name): file for file in by_age}
    if len(newest) < len(files):
        log.info("Some clips have features in several formats; the newest file of each is used.")
    return sorted(newest.values())
