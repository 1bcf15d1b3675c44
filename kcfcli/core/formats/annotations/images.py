"""From boxes on named images, as training sets have them, to tracks in a video's frames."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.annotations.entry import Entry, Image
from kcfcli.core.tracking.box import Box
from kcfcli.core.video.names import IMAGE_SUFFIXES, numbered_images

if TYPE_CHECKING:
    from kcfcli.core.video.resizing import Size

SHARES = (1, 1)  # the size of an image whose boxes are given as shares of it
SAME_TARGET = 0.3  # an overlap that shows two boxes of neighbouring frames to be one target's
CLEARLY_NEARER = 2  # or the ratio by which each is nearer to the other than to any third
_CVAT_NAME = re.compile(r"frame_\d{6}")
_NUMBERED = re.compile(r"(.*?)([0-9]{0,12})")
_NO_VIDEO = re.compile(
    r"(obj_)?(train|val|valid|test|default)\d*(_data)?|images|labels|img1?", re.I
)

log = logging.getLogger(__name__)


def frame_names(video: Path, frames: int) -> list[str]:
    """Return what a training set calls each frame: the image's own name, or else CVAT's."""
    images = numbered_images(video) if video.is_dir() else []
    if len({image.stem for image in images}) == frames:
        return [image.stem for image in images]
    return [f"frame_{number:06}" for number in range(frames)]


def placed(path: Path, entries: list[Entry], video: Path | None, size: Size | None) -> list[Entry]:
    """Return the entries of a video with its frames and in its pixels, as far as it is known."""
    names = dict.fromkeys(entry.image.name for entry in entries if entry.image and entry.image.name)
    frames = _frames(path, _own_names(path, list(names), video), video)
    scales = {
        image.size: _scale(path, image, size)
        for image in {entry.image.size: entry.image for entry in entries if entry.image}.values()
    }
    result = []
    for entry in entries:
        if not entry.image:
            result.append(entry)
        elif entry.image.name in frames or not entry.image.name:
            across, down = scales[entry.image.size]
            x, y, w, h = entry.box
            frame = frames.get(entry.image.name)
            box = Box(x * across, y * down, w * across, h * down)
            result.append(entry._replace(frame=entry.frame if frame is None else frame, box=box))
    return result


def linked(entries: list[Entry]) -> list[Entry]:
    """Give an id to each box that has none: that of its like in the labelled frame before."""
    frames: dict[int, dict[str, list[Entry]]] = {}
    result = []
    for entry in entries:
        if entry.id or entry.frame is None:
            result.append(entry)
        else:
            frames.setdefault(entry.frame, {}).setdefault(entry.label, []).append(entry)
    taken = {entry.id for entry in result}
    new_ids = (id for id in map(str, count(1)) if id not in taken)
    latest: dict[str, list[Entry]] = {}
    for frame in sorted(frames):
        for label in latest | frames[frame]:
            before, now = latest.get(label, []), frames[frame].get(label, [])
            ids = {index: before[earlier].id for earlier, index in _links(before, now)}
            # A class that a frame far from the last lacks may just not have been drawn there.
            if now or before[0].frame == frame - 1:
                gone = (entry for entry in before if entry.id not in ids.values())
                result += [entry._replace(frame=frame, status="lost") for entry in gone]
            if now:
                latest[label] = [
                    e._replace(id=ids.get(n) or next(new_ids)) for n, e in enumerate(now)
                ]
                result += latest[label]
    return result


def _links(before: list[Entry], now: list[Entry]) -> Iterator[tuple[int, int]]:
    """Yield the indices of boxes that are each other's nearest, where that leaves little doubt."""
    if not (before and now):
        return
    import numpy as np

    earlier, later = (np.array([entry.box.centre for entry in side]) for side in (before, now))
    distances = np.linalg.norm(earlier[:, np.newaxis] - later, axis=2)
    nearest_before = distances.argmin(axis=0)
    for i, j in enumerate(distances.argmin(axis=1).tolist()):
        if nearest_before[j] != i or not (before[i].has_box and now[j].has_box):
            continue
        if before[i].box.overlap(now[j].box) >= SAME_TARGET:
            yield i, j
        elif len(before) == len(now):
            near = CLEARLY_NEARER * distances[i, j]
            if (distances[i] <= near).sum() == (distances[:, j] <= near).sum() == 1:
                yield i, j


def _split(name: str) -> tuple[tuple[str, ...], str]:
    """Return an image's folders and its name without the ending."""
    path = PurePosixPath(name.replace("\\", "/"))
    return path.parts[:-1], path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name


def _number(stem: str) -> tuple[str, str]:
    """Split a name before the digits that end it."""
    found = _NUMBERED.fullmatch(stem.replace("\n", " "))
    assert found
    return found[1], found[2]


def video_titles(name: str) -> set[str]:
    """Return what an image's name suggests that its video is called."""
    *folders, prefix = _family(name)
    return {*folders, re.sub(r"[-_. ]*(frame|img)?[-_. ]*$", "", prefix)}


def is_titled(video: Path, titles: set[str]) -> bool:
    return not titles.isdisjoint((video.absolute().name, video.absolute().stem))


def _family(name: str) -> tuple[str, ...]:
    """Return what the names of one video's images share."""
    folders, stem = _split(name)
    return (*(part for part in folders if not _NO_VIDEO.fullmatch(part)), _number(stem)[0])


def _own_names(path: Path, names: list[str], video: Path | None) -> list[str]:
    """Of a set that was drawn from several videos, return the images named after this one."""
    families: dict[tuple[str, ...], list[str]] = {}
    for name in names:
        families.setdefault(_family(name), []).append(name)
    is_one_folder = len({family[:-1] for family in families}) < 2
    stems = {_split(name)[1] for name in names}
    if len(families) < 2 or (is_one_folder and stems <= _images_of(video).keys()):
        return names
    for family in families.values():
        if video and is_titled(video, video_titles(family[0])):
            return family
    first, second, *_ = (family[0] for family in families.values())
    raise KcfError(
        f"{path} has images of several videos, such as {first} and {second}; give those of one, or"
        " name them after it, as VIDEO_000012.jpg."
    )


def _images_of(video: Path | None) -> dict[str, int]:
    images = numbered_images(video) if video and video.is_dir() else []
    return {image.stem: frame for frame, image in enumerate(images)}


def _frames(path: Path, names: list[str], video: Path | None) -> dict[str, int | None]:
    """Return each image's frame: its place in an image folder, or the number that ends its name."""
    stems, images = {name: _split(name)[1] for name in names}, _images_of(video)
    if found := [stem for stem in stems.values() if stem in images]:
        if len(found) < len(stems):
            missing = next(name for name, stem in stems.items() if stem not in images)
            raise KcfError(f"{path} has boxes for {missing}, which {video} doesn't hold.")
        return {name: images[stem] for name, stem in stems.items()}
    digits = {name: _number(stem)[1] for name, stem in stems.items()}
    if len(names) == 1 and (not digits[names[0]] or (video and video.stem == stems[names[0]])):
        return {names[0]: None}
    if unnumbered := next((name for name in names if not digits[name]), None):
        raise KcfError(
            f"{path}: the name {unnumbered} doesn't tell its frame; end it in the frame's number"
            " from 0, as in frame_000012.jpg."
        )
    frames = {name: int(number) for name, number in digits.items()}
    if frames and min(frames.values()) and not all(map(_CVAT_NAME.fullmatch, stems.values())):
        log.warning(
            "%s: %s is taken for frame %d, counting from 0. If the images count from 1, as"
            " FFmpeg's do, give their folder as the video.",
            *(path, names[0], frames[names[0]]),
        )
    return dict(frames)


def _scale(path: Path, image: Image, size: Size | None) -> tuple[float, float]:
    """Return the factors from an image's coordinates to the video's pixels."""
    if image.size == SHARES and size is None:
        size = _size_beside(path, image)
    if image.size is None or size is None or image.size == size:
        return 1, 1
    across, down = size[0] / image.size[0], size[1] / image.size[1]
    if image.size != SHARES:
        sizes = "{}x{} and the video's frames are {}x{}".format(*image.size, *size)
        if abs(across / down - 1) > 0.02:
            raise KcfError(f"{path} is for images of {sizes}; give the video that was labelled.")
        log.info("%s is for images of %s, so its boxes are scaled.", path, sizes)
    return across, down


def _size_beside(path: Path, image: Image) -> Size:
    from kcfcli.core.video.images import read_image

    stem = _split(image.name)[1]
    for other in path.rglob("*") if path.is_dir() else path.parent.iterdir():
        if other.stem == stem and other.suffix.lower() in IMAGE_SUFFIXES:
            height, width = read_image(other).shape[:2]
            return width, height
    raise KcfError(
        f"{path} is YOLO text, whose boxes are shares of the image; give the folder of the whole"
        " set, with its images."
    )
