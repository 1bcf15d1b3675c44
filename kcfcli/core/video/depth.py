"""Bringing images of more than 8 bits down to 8, on one scale for a whole sequence."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import cv2
import numpy as np

SHORT_INTEGERS = (np.uint16, np.int16)
LEAST_SHARE = 0.25  # of its natural range that a sequence must use, or else it is stretched


class Scale(NamedTuple):
    """The values that become 0 and 256."""

    low: float
    high: float

    @classmethod
    def of(cls, images: Iterable[np.ndarray]) -> Self:
        """Return the scale that suits some images.

        That is from 0 to the least power of two that holds them, so that 12-bit data look as the
        camera meant. Data that would be left with little contrast go from least to greatest.
        """
        ranges = np.array([found for image in images if (found := value_range(image))] or [(0, 1)])
        low, high = float(ranges.min()), float(ranges.max())
        top = 2.0 ** np.ceil(np.log2(high)) if high > 0 else 1.0
        if low == high:
            return cls(min(low, 0), top)
        return cls(0, top) if low >= 0 and high - low >= LEAST_SHARE * top else cls(low, high)

    def applied(self, image: np.ndarray) -> np.ndarray:
        """Return the image as uint8. What is not a number becomes 0."""
        gain = 256 / (self.high - self.low)
        if image.dtype in SHORT_INTEGERS:  # OpenCV saturates, and rounds where we want the floor.
            return cv2.addWeighted(image, gain, image, 0, -self.low * gain - 0.499, dtype=cv2.CV_8U)
        values: np.ndarray = image.astype(np.float32 if image.itemsize <= 2 else np.float64)
        values -= self.low
        values *= gain
        return np.fmin(np.fmax(values, 0, out=values), 255, out=values).astype(np.uint8)

    def clips(self, image: np.ndarray) -> bool:
        """Whether much of an image lies beyond the scale."""
        sample, margin = image[::8, ::8], (self.high - self.low) / 16
        return bool(np.mean((sample < self.low - margin) | (sample > self.high + margin)) > 0.01)


def value_range(image: np.ndarray) -> tuple[float, float] | None:
    """Return the least and greatest finite values, apart from those of lone hot or dead pixels."""
    values = image
    if image.dtype not in SHORT_INTEGERS:
        values = image.astype(np.float32)
        is_finite = np.isfinite(values)
        if not is_finite.any():
            return None
        values[~is_finite] = values.min(where=is_finite, initial=np.inf)
    low, high = float(values.min()), float(values.max())
    smooth = cv2.medianBlur(values, 3)
    inner = float(smooth.min()), float(smooth.max())
    # Fine texture loses a little of its range to the median; only an outlier loses most.
    return (low, high) if high - low <= 2 * (inner[1] - inner[0]) or inner[0] == inner[1] else inner
