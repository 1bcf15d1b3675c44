"""What all targets share in a frame: its pixels, the camera's motion and the foreground."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import (
    LANES,
    gather,
    lane_index,
    maximum,
    minimum,
    splat,
    store,
    to_float,
    to_int,
)
from kcfcli.core.tracking.background import Background
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.camera import CameraMotion, Similarity
from kcfcli.core.tracking.patches import Pixels, Window

# The camera is still while its recent moves add up to less than this, in the background's pixels.
STILL_WITHIN = 0.6
DRIFT_KEPT = 0.9  # from frame to frame
BODY = 0.85  # share of a box's sides that its target is taken to fill


class Scene(NamedTuple):
    """One frame as the trackers see it.

    Attributes:
        motion: The camera's, since the frame before.
        foreground: As in `Background`.
        grid: Its columns, the frame position of its corner, and the frame pixels in one of its own.
    """

    pixels: Pixels
    motion: Similarity
    foreground: np.ndarray
    grid: tuple[int, float, float, float]

    def layers(self, window: Window, others: Sequence[Box], columns: int, out: np.ndarray) -> None:
        """Fill two planes over a window: the foreground, and how far other targets cover it."""
        cos, sin = math.cos(window.angle), math.sin(window.angle)
        steps = cos * window.step_x, sin * window.step_x, -sin * window.step_y, cos * window.step_y
        corner = window.point((1 - columns) / 2, (1 - out.shape[1]) / 2)
        boxes = np.array(others, np.float32).reshape(-1, 4)
        _layers(self.foreground, *self.grid, boxes, *corner, *steps, out)


class SceneModel:
    """Takes frames in order, forward or backward, and keeps none.

    Attributes:
        motion: The camera's, into the present frame.
        is_still: Whether the camera stands still, so that the foreground is known.
    """

    def __init__(self, pixels: Pixels) -> None:
        self.motion, self._drift, self.is_still = Similarity(), Similarity(), True
        self._camera, self.background = CameraMotion(pixels), Background(pixels)
        self.background.compare(pixels)

    def advance(self, pixels: Pixels, targets: Sequence[Box]) -> None:
        """Go on to the next frame, given the targets' boxes in the present one."""
        if was_still := self.is_still:
            self.background.learn(targets)
        self.motion = self._camera.update(pixels, targets)
        self._drift = drift = Similarity(
            self.motion.a + DRIFT_KEPT * (self._drift.a - 1),
            self.motion.b + DRIFT_KEPT * self._drift.b,
        )
        size = complex(pixels.width, pixels.height)
        moved = max(abs(drift.shift_at(size * share)) for share in (0.2, 0.8))
        self.is_still = moved < STILL_WITHIN * self.background.thumbnail.step
        if self.is_still:
            self.background.compare(pixels)
        elif was_still:
            self.background.clear()

    def scene(self, pixels: Pixels) -> Scene:
        """Return the present frame, which has these pixels."""
        thumbnail = self.background.thumbnail
        grid = thumbnail.shape[1], *thumbnail.origin, thumbnail.step
        return Scene(pixels, self.motion, self.background.foreground, grid)


@kernel
def _layers(
    foreground: np.ndarray,
    columns: int,
    origin_x: float,
    origin_y: float,
    step: float,
    boxes: np.ndarray,
    corner_x: float,
    corner_y: float,
    across_x: float,
    across_y: float,
    down_x: float,
    down_y: float,
    out: np.ndarray,
) -> None:
    for row in range(out.shape[1]):
        for start in range(0, out.shape[2], LANES):
            column = to_float(lane_index() + start)
            x = column * across_x + (corner_x + row * down_x)
            y = column * across_y + (corner_y + row * down_y)
            left = to_int(minimum(maximum((x - origin_x) * (1 / step), 0), columns - 1))
            top = to_int(minimum(maximum((y - origin_y) * (1 / step), 0), len(foreground) - 1))
            store(out, 0, row, start, gather(foreground, top, left))
            cover = splat(0.0)
            for k in range(len(boxes)):
                w, h = boxes[k, 2] / 2, boxes[k, 3] / 2
                out_x, out_y = (
                    abs(x - (boxes[k, 0] + w)) * (1 / w),
                    abs(y - (boxes[k, 1] + h)) * (1 / h),
                )
                cover = maximum(cover, 0.5 + (BODY - maximum(out_x, out_y)) * 3)
            store(out, 1, row, start, minimum(cover, 1))
