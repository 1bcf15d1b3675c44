"""`kcf export`: a video's boxes in another tool's format, or as pictures. Nothing is tracked."""

import logging
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.annotations import coco, cvat, mot, yolo
from kcfcli.core.formats.annotations.clip import Clip, Target
from kcfcli.core.formats.annotations.entry import is_in_shares
from kcfcli.core.formats.annotations.images import frame_names
from kcfcli.core.formats.atomic import atomic_write
from kcfcli.core.formats.boxes import BoxSource, Track, label_of, read_boxes
from kcfcli.core.formats.folder import PutFile, folder_names, open_folder
from kcfcli.core.jobs.render import Overlay, open_canvas
from kcfcli.core.jobs.settings import Export
from kcfcli.core.threads import Workers
from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.video.ahead import read_ahead
from kcfcli.core.video.source import DEFAULT_RATE, Picture, Source
from kcfcli.core.view.strips import Strip

JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95)
MAX_STRIPS = 1000
TRACK_FIRST = "To fill in the frames between, run `kcf track --bbox-file` and export its output"
_FILES = {"cvat": cvat.files, "coco": coco.files, "yolo": yolo.files, "mot": mot.files}

Images = list[tuple[str, np.ndarray]]  # the files to make of one frame

log = logging.getLogger(__name__)


class Exporter:
    """Making it reads the boxes and checks them against the video."""

    def __init__(
        self,
        source: Source,
        boxes: BoxSource,
        settings: Export,
        threads: int = 1,
        progress: Callable[[int, int | None], None] | None = None,
    ) -> None:
        self._source, self._settings = source, settings
        self._threads, self._progress = threads, progress
        self._tracks = read_boxes(boxes).tracks(source)
        self._clip = _clip(source, self._tracks, settings)
        _check_fit(self._clip, boxes, source)
        if len(self._clip.frame_names) > 1 and _are_keyframes(self._tracks):
            if settings.format in ("coco", "yolo"):
                _check_complete(self._tracks, boxes)
            log.warning("%s has boxes only in separate frames. %s.", boxes, TRACK_FIRST)

    def write(self, path: Path) -> None:
        """Write the export, whole or not at all."""
        format = self._settings.format
        if format == "video":
            self._render(path)
        elif format == "strips":
            self._strips(path)
        elif path.suffix.lower() == ".xml":
            with atomic_write(path) as stream:
                stream.writelines(text.encode() for _, text in cvat.files(self._clip))
        else:
            with open_folder(path) as put:
                if format == "crops":
                    self._crops(put)
                else:
                    self._labels(put)
        if format not in ("video", "strips"):
            self._report(path)

    def _report(self, path: Path) -> None:
        clip = self._clip
        if self._settings.format in ("cvat", "mot"):  # These keep the boxes outside the frame.
            boxes = sum(len(target.boxes) for target in clip.targets)
        else:
            boxes = sum(1 for frame in clip.frames for _ in clip.boxes_in(frame))
        counts = boxes, "box" if boxes == 1 else "boxes", len(clip.frames), len(clip.frame_names)
        log.info("Wrote %d %s for %d of the video's %d frames to %s.", *counts, path)

    def _labels(self, put: PutFile) -> None:
        clip, format = self._clip, self._settings.format
        if format != "cvat" and self._settings.images:
            pattern = {"coco": coco.IMAGE, "yolo": yolo.IMAGE, "mot": mot.IMAGE}[format]
            names = clip.frame_names

            def whole(picture: Picture) -> Images:
                n = picture.number
                return [(pattern.format(name=names[n], number=n + 1), picture.bgr)]

            frames = list(range(len(names))) if format == "mot" else clip.frames
            if (end := self._put_images(put, frames, whole)) <= frames[-1]:
                # A damaged video has fewer frames than it seemed to.
                clip = self._clip = clip.before(end)
        for name, text in _FILES[format](clip):
            put(name, text.encode(errors="replace"))

    def _crops(self, put: PutFile) -> None:
        clip = self._clip
        ids = [target.id for target in clip.targets]
        folders = dict(zip(ids, folder_names(ids), strict=True))

        def crops(picture: Picture) -> Images:
            name = clip.frame_names[picture.number]
            return [
                (f"{folders[target.id]}/{name}.jpg", _crop(picture.bgr, box))
                for target, box in clip.boxes_in(picture.number)
            ]

        frames = [n for n in clip.frames if any(clip.boxes_in(n))]
        if frames and (end := self._put_images(put, frames, crops)) <= frames[-1]:
            self._clip = clip.before(end)

    def _put_images(self, put: PutFile, frames: list[int], cut: Callable[[Picture], Images]) -> int:
        """Write what `cut` makes of each frame, and return the number after the last frame read."""

        def encode(item: tuple[int, Images]) -> tuple[int, list[tuple[str, memoryview]]]:
            return item[0], [(name, cv2.imencode(".jpg", x, JPEG)[1].data) for name, x in item[1]]

        last = -1
        with Workers(self._threads) as workers:
            images = ((picture.number, cut(picture)) for picture in self._pictures(frames))
            for last, files in workers.map(encode, images):  # noqa: B007
                for name, data in files:
                    put(name, data)
        return last + 1

    def _strips(self, path: Path) -> None:
        targets = self._clip.targets
        if len(targets) > MAX_STRIPS:
            raise KcfError(
                f"Strips show at most {MAX_STRIPS} targets, and there are {len(targets)}."
            )
        strips, wanted = [], dict[int, list[Strip]]()
        for target in targets:
            boxes = {frame: entry.box for frame, entry in target.boxes.items()}
            title = f"{target.id} {label_of(target.boxes)}"
            strips.append(Strip(title.strip(), boxes, float(self._source.pixel_aspect)))
            for frame in strips[-1].frames:
                wanted.setdefault(frame, []).append(strips[-1])
        with atomic_write(path) as stream:
            for picture in self._pictures(sorted(wanted)):
                for strip in wanted[picture.number]:
                    strip.add(picture.number, picture.bgr)
            stream.write(cv2.imencode(".png", np.vstack([strip.image for strip in strips]))[1].data)

    def _render(self, path: Path) -> None:
        results: dict[int, dict[str, Result]] = {}
        for id, track in self._tracks.items():
            for frame, entry in track.items():
                if entry.has_box:
                    results.setdefault(frame, {})[id] = Result(entry.box, 1, entry.status)
        with open_canvas(path, self._source) as show:
            for picture in self._pictures(range(len(self._clip.frame_names))):
                show(Overlay(picture, results.get(picture.number, {}), []))

    def _pictures(self, frames: list[int] | range) -> Iterator[Picture]:
        pictures = self._source.pictures_at(frames)
        if self._threads > 1:
            pictures = read_ahead(pictures)
        with closing(pictures):
            for done, picture in enumerate(pictures, 1):
                yield picture
                if self._progress:
                    self._progress(done, len(frames))


def _clip(source: Source, tracks: dict[str, Track], settings: Export) -> Clip:
    present = {
        id: {frame: track[frame] for frame in sorted(track) if track[frame].is_present}
        for id, track in tracks.items()
    }
    ids = [id for id, boxes in present.items() if boxes]
    targets = [
        Target(id, number, label_of(tracks[id]) or settings.label, present[id])
        for id, number in zip(ids, _numbers(ids, settings.format), strict=True)
    ]
    video = Path(source.name)
    names = frame_names(video, source.count() or 0)
    frames = _every(settings.every, {frame for track in tracks.values() for frame in track})
    frames = [frame for frame in frames if frame < len(names)]
    name = video.absolute().name.encode(errors="replace").decode()
    return Clip(name, source.size, source.rate or DEFAULT_RATE, names, frames, targets)


def _numbers(ids: list[str], format: str) -> Iterable[int]:
    """Return the ids themselves if the format can hold them all, and otherwise count from 1."""
    is_mot = format == "mot"
    if all(re.fullmatch("[1-9][0-9]{0,8}", id) or (id == "0" and not is_mot) for id in ids):
        return map(int, ids)
    if is_mot:
        pairs = ", ".join(f"{id} is {number}" for number, id in enumerate(ids[:20], 1))
        log.info("MOTChallenge's ids are whole numbers from 1, so %s.", pairs)
    return range(1, len(ids) + 1)


def _every(step: int, frames: set[int]) -> list[int]:
    """Return the first of the frames, and then each that is `step` or more after the last taken."""
    taken: list[int] = []
    for frame in sorted(frames):
        if not taken or frame >= taken[-1] + step:
            taken.append(frame)
    return taken


def _check_fit(clip: Clip, boxes: BoxSource, source: Source) -> None:
    """Refuse boxes that were made for another video, as far as that shows."""
    if not clip.targets:
        raise KcfError(f"{boxes}: every box is marked lost, so there is nothing to export.")
    last = max(next(reversed(target.boxes)) for target in clip.targets)
    if last >= len(clip.frame_names):
        raise KcfError(
            f"{boxes} has a box in frame {last}, and the last frame of {source} is"
            f" {len(clip.frame_names) - 1}; give the video that the boxes are for."
        )
    for target in clip.targets:
        if all(is_in_shares(entry.box) for entry in target.boxes.values()):
            raise KcfError(f"{boxes}: id {target.id} is under a pixel; give pixels, not shares.")
        if not any(clip.inside(entry.box) for entry in target.boxes.values()):
            raise KcfError(
                f"{boxes}: id {target.id} is never inside the {clip.size[0]}x{clip.size[1]} frames"
                f" of {source}; give the video that the boxes are for."
            )


def _are_keyframes(tracks: dict[str, Track]) -> bool:
    """Return whether most rows have no row of their target in the frame before or after."""
    alone = [n - 1 not in track and n + 1 not in track for track in tracks.values() for n in track]
    return 2 * sum(alone) > len(alone)


def _check_complete(tracks: dict[str, Track], boxes: BoxSource) -> None:
    """Refuse keyframes that leave a target unmarked in a frame, where it would be background."""
    following = dict(pairwise(sorted({frame for track in tracks.values() for frame in track})))
    for id, track in tracks.items():
        for frame, entry in track.items():
            if entry.is_present and (later := following.get(frame, frame)) not in track:
                raise KcfError(
                    f"{boxes} holds keyframes, and id {id} has none in frame {later}, so a detector"
                    f" would learn it as background. {TRACK_FIRST}. If the target has left, give it"
                    " a row there whose status is lost."
                )


def _crop(image: np.ndarray, box: Box) -> np.ndarray:
    """Return the pixels whose centres are in a box that lies in the image, or else the nearest."""
    left, top = (
        min(math.floor(v + 0.5), end - 1) for v, end in zip(box, image.shape[1::-1], strict=False)
    )
    right, bottom = math.floor(box.x + box.w + 0.5), math.floor(box.y + box.h + 0.5)
    return image[top : max(bottom, top + 1), left : max(right, left + 1)]
