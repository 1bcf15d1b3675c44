"""Find the videos under folders, each with its name in a mirrored tree and the files beside it.

Paths are strings here: a hundred thousand `Path` objects cost seconds.
"""
# ruff: noqa: PTH100, PTH112, PTH118, PTH122, PTH208

import logging
import os
from collections import Counter, deque
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal, NamedTuple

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
    """

    name: str
    path: str
    box_files: tuple[str, ...] = ()
    people_file: str | None = None
    marks: tuple[Mark, ...] = ()
    kind: Literal["video", "features", "vector"] = "video"


def find_videos(
    inputs: Iterable[Path], *, suffixes: Collection[str] = VIDEO_SUFFIXES, skip: Path | None = None
) -> list[Clip]:
    """Return the videos in or under `inputs`, sorted by name. See `find_named`."""
    named = []
    for path in inputs:
        try:
            path.stat()
        except OSError as error:
            raise unreadable(path, error) from error
        named.append((mirror_name(path), absolute(path)))
    return find_named(named, suffixes=suffixes, skip=skip)


def find_named(
    inputs: Iterable[tuple[str, str]],
    *,
    suffixes: Collection[str] = VIDEO_SUFFIXES,
    skip: Path | None = None,
) -> list[Clip]:
    """Return the videos in or under the absolute paths of (name, path) pairs, sorted by name.

    A file given outright is taken whatever its suffix, and even if it is missing, as is a folder
    that can't be read: opening them gives the reason.

    Args:
        suffixes: The endings, in lower case, of the files to take from folders.
        skip: A folder not to enter unless it is an input itself.
    """
    walk = _Walk(tuple(suffixes), skip)
    for name, path in inputs:
        walk.add(name, path)
    walk.follow_links()
    if walk.passed_over:
        kinds = ", ".join(f"{n} {suffix}" for suffix, n in walk.passed_over.most_common(5))
        log.info("Passed over files that aren't videos by their names: %s.", kinds)
    return sorted(walk.videos.values(), key=lambda video: video.name)


def absolute(path: Path | str) -> str:
    """The path from the root. Links keep their names, unless `..` leads back out of one."""
    if os.pardir in str(path) and os.pardir in Path(path).parts:
        return os.path.realpath(path)
    return os.path.abspath(path)


def mirror_name(path: Path) -> str:
    """An input's name: a folder's own, or a file's under its folder's."""
    full = Path(absolute(path))
    return "/".join(full.parts[1:][-1 if full.is_dir() else -2 :]) or "root"


class _Walk:
    """Enters each folder once, by its real name if that is under an input and else by a link."""

    def __init__(self, suffixes: tuple[str, ...], skip: Path | None) -> None:
        self.suffixes = suffixes
        self.skip = identity(skip) if skip and skip.is_dir() else None
        self.videos: dict[str, Clip] = {}
        self.passed_over: Counter[str] = Counter()
        self._entered: set[object] = set()
        self._links: deque[tuple[str, str]] = deque()
        self._companions: dict[str, dict[str, str]] = {}

    def add(self, name: str, path: str) -> None:
        if not os.path.isdir(path):
            self._take(name, path)
            return
        folders = [(name, path)]
        while folders:
            folder = folders.pop()
            try:
                folders += self._enter(*folder)
            except OSError:
                self._take(*folder)

    def follow_links(self) -> None:
        while self._links:
            name, path = self._links.popleft()
            leads_up = Path(path).parent.resolve().is_relative_to(Path(path).resolve())
            if not leads_up:
                self.add(name, path)

    def _enter(self, name: str, path: str) -> list[tuple[str, str]]:
        """Take a folder's videos, or the folder as one, and return the folders to enter next."""
        if (folder := identity(path)) in self._entered:
            return []
        self._entered.add(folder)
        with os.scandir(path) as scan:
            entries = [entry for entry in scan if not entry.name.startswith(".")]
        self._companions[path] = _companions(entry.name for entry in entries)

        tiff_stacks = set(stacks(Path(path), (entry.name for entry in entries)))
        folders, has_videos, has_images = [], False, False
        for entry in entries:
            lower = entry.name.lower()
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                folders.append(entry)
            elif not lower.endswith(self.suffixes) and entry.name not in tiff_stacks:
                suffix = os.path.splitext(lower)[1]
                has_images |= suffix in IMAGE_SUFFIXES
                if suffix not in _UNREMARKABLE:
                    self.passed_over[suffix] += 1
            elif not lower.endswith(RENDER):
                has_videos = True
                self._take(f"{name}/{entry.name}", entry.path)

        # Numbered images among videos are their thumbnails.
        if not has_videos and (has_images or any(entry.name in FRAME_FOLDERS for entry in folders)):
            frames = numbered_images(Path(path))
            if len(frames) > 1:
                self._take(name, path, is_folder=True)
                if self._truth(path):  # Its other folders hold depth, masks and the like.
                    return []
                folders = [entry for entry in folders if Path(entry) != frames[0].parent]

        real: list[tuple[str, str]] = []
        for entry in sorted(folders, key=lambda entry: entry.name):
            if self.skip is None or identity(entry.path) != self.skip:
                (self._links if entry.is_symlink() else real).append(
                    (f"{name}/{entry.name}", entry.path)
                )
        return real

    def _take(self, name: str, path: str, *, is_folder: bool = False) -> None:
        folder, own = os.path.split(path)
        beside = self._beside(folder)
        boxes: list[str] = []
        people = None
        if beside:
            # With clip.mp4 and clip.avi side by side, clip.mp4.bbox.txt serves one and not both.
            for stem in (own, own if is_folder else os.path.splitext(own)[0]):
                boxes = boxes or [
                    os.path.join(folder, found)
                    for suffix in BOX_SUFFIXES
                    if (found := _look_up(beside, stem + suffix))
                ]
                if not people and (found := _look_up(beside, stem + PEOPLE_SUFFIX)):
                    people = os.path.join(folder, found)
        if is_folder and not boxes:
            boxes = self._truth(path)
        self.videos.setdefault(path, Clip(name, path, tuple(boxes), people))

    def _truth(self, folder: str) -> list[str]:
        names = set(filter(is_truth, self._beside(folder).values()))
        return [os.path.join(folder, name) for name in sorted(names)]

    def _beside(self, folder: str) -> dict[str, str]:
        if folder not in self._companions:
            try:
                self._companions[folder] = _companions(os.listdir(folder))
            except OSError:
                self._companions[folder] = {}
        return self._companions[folder]


def _companions(names: Iterable[str]) -> dict[str, str]:
    """The possible box and person-box files among `names`, by name and by name in lower case."""
    endings = (*BOX_SUFFIXES, PEOPLE_SUFFIX, ".txt")
    found = [name for name in names if name.lower().endswith(endings)]
    return {name.lower(): name for name in found} | {name: name for name in found}


def _look_up(companions: dict[str, str], name: str) -> str | None:
    return companions.get(name) or companions.get(name.lower())
