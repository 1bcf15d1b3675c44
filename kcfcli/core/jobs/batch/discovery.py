"""Find the videos under folders, each with its name in a mirrored tree and the files beside it.

Paths are strings here: a hundred thousand `Path` objects cost seconds.
"""
# ruff: noqa: PTH100, PTH112, PTH116, PTH118, PTH122, PTH208

import logging
import os
import stat
from collections import Counter, deque
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from kcfcli.core.errors import unreadable
from kcfcli.core.jobs.batch.settings import RENDER
from kcfcli.core.video.names import IMAGE_SUFFIXES, VIDEO_SUFFIXES, numbered_images

BOX_SUFFIXES = (".bbox.txt", ".bbox.csv")
PEOPLE_SUFFIX = ".bb"
OTB_TRUTH = "groundtruth_rect.txt"

# What commonly lies among videos, and so isn't worth a note.
_UNREMARKABLE = IMAGE_SUFFIXES | {
    "", ".bb", ".csv", ".gz", ".json", ".mat", ".md", ".npy", ".npz", ".txt", ".xml",
}  # fmt: skip

log = logging.getLogger(__name__)


class Video(NamedTuple):
    """A video file or an image folder.

    Attributes:
        name: Its place under the input folder's own name, as `dataset/a/clip.mp4`.
        path: Its absolute path.
        box_files: The files of starting boxes beside it; more than one is a fault.
        people_file: The file of person boxes beside it.
    """

    name: str
    path: str
    box_files: tuple[str, ...] = ()
    people_file: str | None = None


def find_videos(
    inputs: Iterable[Path], *, suffixes: Collection[str] = VIDEO_SUFFIXES, skip: Path | None = None
) -> list[Video]:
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
) -> list[Video]:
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


def stamp(video: Video) -> tuple[int, int]:
    """A video's size and time of change, summed over an image folder's frames; zeros if missing."""
    try:
        status = os.stat(video.path)
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size, status.st_mtime_ns
        found = [file.stat() for file in numbered_images(Path(video.path))]
    except OSError:
        return (0, 0)
    return sum(file.st_size for file in found), sum(file.st_mtime_ns for file in found)


class _Walk:
    """Enters each folder once, by its real name if that is under an input and else by a link."""

    def __init__(self, suffixes: tuple[str, ...], skip: Path | None) -> None:
        self.suffixes = suffixes
        self.skip = _identity(skip) if skip and skip.is_dir() else None
        self.videos: dict[str, Video] = {}
        self.passed_over: Counter[str] = Counter()
        self._entered: set[tuple[int, int]] = set()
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
        if (identity := _identity(path)) in self._entered:
            return []
        self._entered.add(identity)
        with os.scandir(path) as scan:
            entries = [entry for entry in scan if not entry.name.startswith(".")]
        self._companions[path] = _companions(entry.name for entry in entries)

        folders, has_videos, has_images = [], False, False
        for entry in entries:
            lower = entry.name.lower()
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                folders.append(entry)
            elif not lower.endswith(self.suffixes):
                suffix = os.path.splitext(lower)[1]
                has_images |= suffix in IMAGE_SUFFIXES
                if suffix not in _UNREMARKABLE:
                    self.passed_over[suffix] += 1
            elif not lower.endswith(RENDER):
                has_videos = True
                self._take(f"{name}/{entry.name}", entry.path)

        # Numbered images among videos are their thumbnails.
        if not has_videos and (has_images or any(entry.name == "img" for entry in folders)):
            frames = numbered_images(Path(path))
            if len(frames) > 1:
                self._take(name, path, is_folder=True)
                folders = [entry for entry in folders if Path(entry) != frames[0].parent]

        real: list[tuple[str, str]] = []
        for entry in sorted(folders, key=lambda entry: entry.name):
            if self.skip is None or _identity(entry.path) != self.skip:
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
        if is_folder and not boxes and (truth := _look_up(self._beside(path), OTB_TRUTH)):
            boxes = [os.path.join(path, truth)]
        self.videos.setdefault(path, Video(name, path, tuple(boxes), people))

    def _beside(self, folder: str) -> dict[str, str]:
        if folder not in self._companions:
            try:
                self._companions[folder] = _companions(os.listdir(folder))
            except OSError:
                self._companions[folder] = {}
        return self._companions[folder]


def _companions(names: Iterable[str]) -> dict[str, str]:
    """The box and person-box files among `names`, by their own names and those in lower case."""
    endings = (*BOX_SUFFIXES, PEOPLE_SUFFIX, OTB_TRUTH)
    found = [name for name in names if name.lower().endswith(endings)]
    return {name.lower(): name for name in found} | {name: name for name in found}


def _look_up(companions: dict[str, str], name: str) -> str | None:
    return companions.get(name) or companions.get(name.lower())


def _identity(folder: Path | str) -> tuple[int, int]:
    status = os.stat(folder)
    return status.st_dev, status.st_ino
