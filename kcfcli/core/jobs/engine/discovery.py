"""Find the videos under folders, each with its name in a mirrored tree and the files beside it.

Paths are strings here: a hundred thousand `Path` objects cost seconds.
"""
# ruff: noqa: PTH100, PTH118, PTH122, PTH208

import logging
import os
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from kcfcli.core.errors import unreadable
from kcfcli.core.formats.atomic import identity
from kcfcli.core.formats.benchmarks import is_truth
from kcfcli.core.jobs.engine.names import RENDER
from kcfcli.core.tracking.box import Mark
from kcfcli.core.video.names import (
    FRAME_FOLDERS,
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    numbered_images,
    stacks,
)

BOX_SUFFIXES = (".bbox.txt", ".bbox.csv")
PEOPLE_SUFFIX = ".bb"

# What commonly lies among videos, and so isn't worth a note.
_UNREMARKABLE = IMAGE_SUFFIXES | {
    "", ".bb", ".csv", ".gz", ".json", ".label", ".mat", ".md", ".npy", ".npz", ".tag", ".txt",
    ".xml",
}  # fmt: skip

log = logging.getLogger(__name__)


class Clip(NamedTuple):
    """A video file or an image folder; or, in recognition, a file that was made of one.

    Attributes:
        name: How results and messages name it, as `dataset/a/clip.mp4`.
        path: Its absolute path.
        box_files: The files of starting boxes beside it, or of a benchmark's truth in it.
        people_file: The file of person boxes beside it.
        marks: Starting boxes that were given for it, which take the place of `box_files`.
        frames: The arrays of a Python caller, in place of a path.
    """

    name: str
    path: str
    box_files: tuple[str, ...] = ()
    people_file: str | None = None
    marks: tuple[Mark, ...] = ()
    kind: Literal["video", "features", "vector"] = "video"
    frames: Any = None


def find_videos(
    inputs: Iterable[Path | tuple[str, str]],
    *,
    suffixes: Collection[str] = VIDEO_SUFFIXES,
    skip: Path | None = None,
) -> list[Clip]:
    """Return the videos in or under `inputs`, sorted by name.

    A file given outright is taken whatever its suffix, as is a folder that can't be read: opening
    them gives the reason.

    Args:
        inputs: Paths that must exist; or names with absolute paths, which are taken if missing too.
        suffixes: The endings, in lower case, of the files to take from folders.
        skip: A folder not to enter unless it is an input itself.
    """
    walk = _Walk(tuple(suffixes), skip)
    for place in inputs:
        walk.add(*(_named(place) if isinstance(place, Path) else place))
    for name, path in walk.links:  # which grow as they are followed
        if not Path(path).parent.resolve().is_relative_to(Path(path).resolve()):
            walk.add(name, path)
    if walk.passed_over:
        kinds = ", ".join(f"{n} {suffix}" for suffix, n in walk.passed_over.most_common(5))
        log.info("Passed over files that aren't videos by their names: %s.", kinds)
    return sorted(walk.videos.values())


def absolute(path: Path | str) -> str:
    """The path from the root. Links keep their names, unless `..` leads back out of one."""
    if os.pardir in str(path) and os.pardir in Path(path).parts:
        return os.path.realpath(path)
    return os.path.abspath(path)


def mirror_name(path: Path) -> str:
    """An input's name: a folder's own, or a file's under its folder's."""
    full = Path(absolute(path))
    return "/".join(full.parts[1:][-1 if full.is_dir() else -2 :]) or "root"


def _named(path: Path) -> tuple[str, str]:
    try:
        path.stat()
    except OSError as error:
        raise unreadable(path, error) from error
    return mirror_name(path), absolute(path)


class _Walk:
    """Enters each folder once, by its real name if that is under an input and else by a link."""

    def __init__(self, suffixes: tuple[str, ...], skip: Path | None) -> None:
        self.suffixes = suffixes
        self.skip = identity(skip) if skip and skip.is_dir() else None
        self.videos: dict[str, Clip] = {}
        self.passed_over: Counter[str] = Counter()
        self._entered: set[object] = set()
        self.links: list[tuple[str, str]] = []
        self._companions = cache(_companions)

    def add(self, name: str, root: str) -> None:
        """Take the videos under a folder, or else the path itself, and note the links."""

        def named(path: str) -> tuple[str, str]:
            below = path[len(root) :].strip(os.sep).replace(os.sep, "/")
            return f"{name}/{below}".rstrip("/"), path

        walk = os.walk(root, onerror=lambda error: self._take(*named(error.filename)))
        for path, folders, files in walk:
            inner = [os.path.join(path, each) for each in self._enter(*named(path), folders, files)]
            inner = [each for each in inner if not self.skip or identity(each) != self.skip]
            self.links += map(named, filter(os.path.islink, inner))
            folders[:] = map(os.path.basename, inner)  # The walk itself follows no link.

    def _enter(self, name: str, path: str, folders: list[str], files: list[str]) -> list[str]:
        """Take a folder's videos, or the folder as one, and return the folders to enter next."""
        if (folder := identity(path)) in self._entered:
            return []
        self._entered.add(folder)
        folders, files = (sorted(n for n in names if n[0] != ".") for names in (folders, files))
        tiff_stacks, has_videos, has_images = set(stacks(Path(path), files)), False, False
        for file in files:
            lower = file.lower()
            if not lower.endswith(self.suffixes) and file not in tiff_stacks:
                suffix = os.path.splitext(lower)[1]
                has_images |= suffix in IMAGE_SUFFIXES
                if suffix not in _UNREMARKABLE:
                    self.passed_over[suffix] += 1
            elif not lower.endswith(RENDER):
                has_videos = True
                self._take(f"{name}/{file}", os.path.join(path, file))

        # Numbered images among videos are their thumbnails.
        may_have_frames = has_images or not set(FRAME_FOLDERS).isdisjoint(folders)
        if has_videos or not may_have_frames or len(frames := numbered_images(Path(path))) < 2:
            return folders
        self._take(name, path, is_folder=True)
        if self._truth(path):  # Its other folders hold depth, masks and the like.
            return []
        return [each for each in folders if Path(path, each) != frames[0].parent]

    def _take(self, name: str, path: str, *, is_folder: bool = False) -> None:
        folder, own = os.path.split(path)
        if not (is_folder or self._companions(folder)):
            self.videos.setdefault(path, Clip(name, path))
            return
        # With clip.mp4 and clip.avi side by side, clip.mp4.bbox.txt serves one and not both.
        stems = (own, own if is_folder else os.path.splitext(own)[0])
        boxes = self._beside(folder, stems, *BOX_SUFFIXES)
        if is_folder and not boxes:
            boxes = self._truth(path)
        people = next(iter(self._beside(folder, stems, PEOPLE_SUFFIX)), None)
        self.videos.setdefault(path, Clip(name, path, boxes, people))

    def _beside(self, folder: str, stems: Iterable[str], *suffixes: str) -> tuple[str, ...]:
        """The folder's files that add a suffix to the first stem that has any, in any case."""
        files = self._companions(folder)
        for stem in stems:
            names = (stem + suffix for suffix in suffixes)
            if found := [files.get(n) or files[n.lower()] for n in names if n.lower() in files]:
                return tuple(os.path.join(folder, name) for name in found)
        return ()

    def _truth(self, folder: str) -> tuple[str, ...]:
        names = set(filter(is_truth, self._companions(folder).values()))
        return tuple(os.path.join(folder, name) for name in sorted(names))


def _companions(folder: str) -> dict[str, str]:
    """The possible box and person-box files in a folder, by name and by name in lower case."""
    endings = (*BOX_SUFFIXES, PEOPLE_SUFFIX, ".txt")
    try:
        found = [name for name in os.listdir(folder) if name.lower().endswith(endings)]
    except OSError:
        return {}
    return {name.lower(): name for name in found} | {name: name for name in found}
