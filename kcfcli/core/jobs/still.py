"""Finding the frame that a screenshot was taken from."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.settings import Frames
from kcfcli.core.jobs.video_job import Progress
from kcfcli.core.tracking.box import Box
from kcfcli.core.video.images import read_image
from kcfcli.core.video.resizing import Size, fitted_size, resized
from kcfcli.core.video.source import Source

COMPARED_SIDE = 640  # fine enough to tell neighbouring frames apart when little moves
MIN_LIKENESS = 0.95


class Match(NamedTuple):
    """The frame most like a still, their correlation, and the frame's size over the still's."""

    frame: int
    likeness: float
    scale: tuple[float, float]

    def in_frame(self, box: Box) -> Box:
        """Return a box drawn on the still in the pixels of the video."""
        across, down = self.scale
        return Box(box.x * across, box.y * down, box.w * across, box.h * down)


def find_still(path: Path, source: Source, span: Frames, progress: Progress | None = None) -> Match:
    """Compare a still with every frame of the span, and return the best or raise KcfError."""
    still = cv2.cvtColor(read_image(path), cv2.COLOR_BGR2GRAY)
    height, width = still.shape
    size = fitted_size(source.size, (min(width, COMPARED_SIDE), min(height, COMPARED_SIDE)))
    wanted = _softened(still, size)
    best = Match(span.start, 0.0, (source.size[0] / width, source.size[1] / height))
    total = source.expected_count(span.end)
    with closing(source.pictures(span.start, span.end)) as pictures:
        for picture in pictures:
            likeness = _correlation(wanted, _softened(picture.grey, size))
            if likeness > best.likeness:
                best = best._replace(frame=picture.number, likeness=likeness)
            if progress:
                progress(picture.number + 1, total)
    if best.likeness < MIN_LIKENESS:
        raise KcfError(
            f"{path} matches no frame of {source.name} (the best, frame {best.frame}, has a"
            f" correlation of {best.likeness:.2f}). Give a still of one whole frame, with no"
            " border or cropping, or name the frame with -S."
        )
    return best


def _softened(grey: np.ndarray, size: Size) -> np.ndarray:
    """The blur takes out what JPEG and a different resampler would add."""
    return cv2.GaussianBlur(resized(grey, size), (3, 3), 0)


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Pearson's, which a player's brightness and contrast don't change. 0 for a blank image."""
    (mean_a, spread_a), (mean_b, spread_b) = (np.ravel(cv2.meanStdDev(image)) for image in (a, b))
    if not spread_a or not spread_b:
        return 0.0
    difference_variance = cv2.norm(a, b, cv2.NORM_L2SQR) / a.size - (mean_a - mean_b) ** 2
    return float((spread_a**2 + spread_b**2 - difference_variance) / (2 * spread_a * spread_b))
