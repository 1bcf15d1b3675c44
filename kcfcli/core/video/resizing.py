"""Scaling frames down quickly and without aliasing."""

import cv2
import numpy as np

Size = tuple[int, int]  # width, height


def fitted_size(size: Size, limit: Size) -> Size:
    """Return `size` scaled down, if it must be, to fit within `limit`."""
    scale = min(1, limit[0] / size[0], limit[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resized(image: np.ndarray, size: Size) -> np.ndarray:
    """Return the image at `size`; the same array if it is that size already.

    Halving until less than a factor of two is left averages much as INTER_AREA does, which is
    several times slower at any other ratio.
    """
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if image.shape[1::-1] == size else cv2.resize(image, size)
