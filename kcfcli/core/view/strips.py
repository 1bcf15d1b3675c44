"""A row of crops for each target, in which a box that has changed targets shows at a glance."""

from collections.abc import Mapping
from statistics import median

import cv2
import numpy as np

from kcfcli.core.tracking.box import Box
from kcfcli.core.view.drawing import GUTTER, WHITE, write_text

WIDTH, TILE_HEIGHT, TEXT_HEIGHT = 1600, 112, 18
TILE_WIDTHS = (56, 168)
MARGIN = 1.15  # a tile's view, in sizes of its box


class Strip:
    """One target's row. It shows boxes spread evenly over its track, the first and last included.

    Args:
        boxes: By frame, in order.
        pixel_aspect: The width of the frames' pixels over their height.
    """

    def __init__(self, title: str, boxes: Mapping[int, Box], pixel_aspect: float) -> None:
        self._boxes, self._pixel_aspect, frames = boxes, pixel_aspect, list(boxes)
        shape = median(box.w / box.h for box in boxes.values()) * pixel_aspect
        self._width = round(np.clip(TILE_HEIGHT * shape, *TILE_WIDTHS))
        tiles = min((WIDTH - GUTTER) // (self._width + GUTTER), len(frames))
        chosen = np.linspace(0, len(frames) - 1, tiles).round().astype(int)
        self.frames = {frames[index]: tile for tile, index in enumerate(chosen)}
        self.image = np.full((TILE_HEIGHT + 2 * TEXT_HEIGHT + GUTTER, WIDTH, 3), WHITE, np.uint8)
        summary = f"{len(frames)} boxes in frames {frames[0]} to {frames[-1]}"
        write_text(self.image, f"{title[:80]}: {summary}", GUTTER, TEXT_HEIGHT, 0.5)

    def add(self, frame: int, image: np.ndarray) -> None:
        """Fill the tile of one of `frames`. Its surroundings are dimmed, to set the box off."""
        box = self._boxes[frame]
        # Tile pixels for each of the frame's, down and across.
        down = min(TILE_HEIGHT / box.h, self._width / box.w / self._pixel_aspect) / MARGIN
        scale, size = np.array([down * self._pixel_aspect, down]), (self._width, TILE_HEIGHT)
        corner = np.subtract(box.centre, size / scale / 2)
        near = np.clip(np.floor(corner), 0, np.subtract(image.shape[1::-1], 1)).astype(int)
        far = np.clip(np.ceil(corner + size / scale), near + 1, image.shape[1::-1]).astype(int)
        view = image[near[1] : far[1], near[0] : far[0]]
        if (shrink := int(1 / scale.max())) > 1 and min(view.shape[:2]) >= shrink:
            view = cv2.blur(view, (shrink, shrink))
        shift = (near - corner + 0.5) * scale - 0.5
        tile = cv2.warpAffine(view, np.column_stack([np.diag(scale), shift]), size)
        margin_x, margin_y = ((size - scale * box[2:]) / 2).round().astype(int)
        inside = np.s_[margin_y : TILE_HEIGHT - margin_y, margin_x : self._width - margin_x]
        left, top = GUTTER + self.frames[frame] * (self._width + GUTTER), TEXT_HEIGHT + GUTTER
        place = self.image[top : top + TILE_HEIGHT, left : left + self._width]
        place[:] = tile // 2
        place[inside] = tile[inside]
        write_text(self.image, str(frame), left, top + TILE_HEIGHT + 12, 0.38)
