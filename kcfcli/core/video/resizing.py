"""Scaling frames."""

import cv2
import numpy as np

Size = tuple[int, int]  # width, height


def fitted_size(size: Size, limit: Size) -> Size:
    """Return `size` scaled down, if it must be, to fit within `limit`."""
    scale = min(1, limit[0] / size[0], limit[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resized(image: np.ndarray, size: Size) -> np.ndarray:
    """Return the image at `size`, without aliasing; the same array if it is that size already."""
    if image.shape[1::-1] == size:
        return image
    is_shrinking = size[0] <= image.shape[1]
    return cv2.resize(
        image, size, interpolation=cv2.INTER_AREA if is_shrinking else cv2.INTER_CUBIC
    )
