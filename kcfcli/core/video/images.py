"""Frames from a folder of numbered images, or from a TIFF stack."""

from __future__ import annotations

import io
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from kcfcli.core.errors import KcfError, unreadable
from kcfcli.core.video.depth import Scale
from kcfcli.core.video.names import TIFF_SUFFIXES, list_images
from kcfcli.core.video.source import Picture, Source, TooLargeError, check_size, up_to

if TYPE_CHECKING:
    from kcfcli.core.video.tiff import Page

SCALE_SAMPLES = 100  # frames, spread over a sequence, whose values set its scale
MOST_NAMED = 3


class Images(Source):
    """Frame n is the n-th image. One that can't be read repeats the last, to keep the numbers."""

    def __init__(self, name: str, files: list[Path]) -> None:
        self._images: list[Path | Page] = []
        self._cuts: dict[int, str] = {}  # the names of stacks that end early, by their last frames
        for file in files:
            self._add(file)
        first = _read(self._images[0])
        self.is_deep = first.dtype != np.uint8
        super().__init__(name, (first.shape[1], first.shape[0]), rate=None)

    def count(self, end: int | None = None) -> int:
        return up_to(len(self._images), end)

    def pictures(self, start: int = 0, end: int | None = None) -> Generator[Picture, None, None]:
        image = None
        for number in range(start, self.count(end)):
            if (read := next(self._readable([number]), None)) is None:
                place = self._images[number]
                name = (place if isinstance(place, Path) else place.path).name
                self.damage = self.damage or f"at frame {number}: {name} can't be read"
                if image is None:
                    read = next(self._readable(range(number - 1, -1, -1)), None)
            if read is not None:
                image = self._fitted(_as_bgr(self._in_8_bits(read)))
            if image is None:
                raise KcfError(f"{self} can no longer be read; check that it is still there.")
            if number in self._cuts:
                cut = f"after frame {number}: {self._cuts[number]} is cut short"
                self.damage = self.damage or cut
            yield Picture(number, None, image.view)

    def _add(self, file: Path) -> None:
        if file.suffix.lower() in TIFF_SUFFIXES:
            from kcfcli.core.video.tiff import HyperstackError, list_pages

            try:
                pages, is_whole = list_pages(file)
            except HyperstackError:
                raise
            except KcfError:
                pass  # It may be another format under this name; if not, reading it will tell.
            else:
                self._images += pages
                if not is_whole:
                    self._cuts[len(self._images) - 1] = file.name
                return
        self._images.append(file)

    def _readable(self, numbers: Iterable[int]) -> Iterator[np.ndarray]:
        for number in numbers:
            try:
                yield _read(self._images[number])
            except TooLargeError:
                raise
            except KcfError:
                continue

    def _in_8_bits(self, image: np.ndarray) -> np.ndarray:
        if image.dtype == np.uint8:
            return image
        scale = self._scale or Scale.of([image])
        if scale.clips(image):
            note = f"values outside {scale.low:g} to {scale.high:g} were clipped to fit 8 bits"
            self.notes += [note] * (note not in self.notes)
        return scale.applied(image)

    @cached_property
    def _scale(self) -> Scale | None:
        """The same for any span, so that a frame's pixels don't depend on where a run starts."""
        last = len(self._images) - 1
        numbers = np.unique(np.linspace(0, last, SCALE_SAMPLES).round().astype(int)).tolist()
        deep = (image for image in self._readable(numbers) if image.dtype != np.uint8)
        first = next(deep, None)
        return None if first is None else Scale.of(chain([first], deep))


def open_folder(folder: Path) -> Images:
    """Return the frames of an image folder, or raise KcfError if it has none or two readings."""
    files, others, doubt = list_images(folder)
    if doubt:
        raise KcfError(
            f"{folder} is not clearly one sequence: {doubt}. Put each sequence in a folder of its"
            " own, with names such as 0001.png."
        )
    if not files:
        raise KcfError(
            f"{folder} holds no numbered images, such as 0001.jpg; give a video file or an"
            " image folder, or use `kcf batch` for a folder of videos."
        )
    source = Images(str(folder), files)
    if others:
        more = f" and {len(others) - MOST_NAMED} more" * (len(others) > MOST_NAMED)
        names = ", ".join(others[:MOST_NAMED]) + more
        source.notes.append(f"left out {names}, which the frames' numbering doesn't include")
    if source.count() > len(files) > 1:
        source.notes.append(f"the pages of its {len(files)} files were joined into one video")
    return source


def open_stack(path: Path) -> Images:
    """Return the pages of a TIFF file as frames."""
    return Images(str(path), [path])


def read_image(path: Path) -> np.ndarray:
    """Return an image file as upright (h, w, 3) BGR."""
    return next(open_stack(path).pictures()).bgr


def _read(place: Path | Page) -> np.ndarray:
    """Return an image upright, as grey or BGR, in its own type of number."""
    if not isinstance(place, Path):
        from kcfcli.core.video.tiff import read_page

        return read_page(place)
    import imagesize

    try:
        data = place.read_bytes()  # cv2.imread can't open every name
    except OSError as error:
        raise unreadable(place, error) from error
    check_size(str(place), *imagesize.get(io.BytesIO(data)))
    image = None
    with suppress(cv2.error):
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if image is None:
        raise KcfError(f"{place} is not an image, or is damaged; give a JPEG, PNG or TIFF file.")
    return image


def _as_bgr(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image
