"""Frames from a folder of numbered images."""

from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from kcfcli.core.errors import KcfError, unreadable
from kcfcli.core.video.names import numbered_images
from kcfcli.core.video.source import Picture, Source, up_to


class ImageFolder(Source):
    """Frame n is the n-th image. One that can't be read repeats the last, to keep the numbers."""

    def __init__(self, folder: Path) -> None:
        self._paths = numbered_images(folder)
        if not self._paths:
            raise KcfError(
                f"{folder} holds no numbered images, such as 0001.jpg; give a video file or an"
                " image folder, or use `kcf batch` for a folder of videos."
            )
        self._first = read_image(self._paths[0])
        super().__init__(str(folder), (self._first.shape[1], self._first.shape[0]), rate=None)

    def count(self, end: int | None = None) -> int:
        return up_to(len(self._paths), end)

    def pictures(self, start: int = 0, end: int | None = None) -> Generator[Picture, None, None]:
        image = self._first
        for number in range(start, self.count(end)):
            try:
                image = self._fitted(read_image(self._paths[number]))
            except KcfError:
                name = self._paths[number].name
                self.damage = self.damage or f"at frame {number}: {name} can't be read"
            yield Picture(number, None, image.view)


def read_image(path: Path) -> np.ndarray:
    """Return an image file as upright (h, w, 3) BGR."""
    try:
        data = np.fromfile(path, np.uint8)  # cv2.imread can't open every name
    except OSError as error:
        raise unreadable(path, error) from error
    image = None
    with suppress(cv2.error):
        image = cv2.imdecode(data, cv2.IMREAD_COLOR)
    if image is None:
        raise KcfError(f"{path} is not an image, or is damaged; give a JPEG or PNG file.")
    return image
