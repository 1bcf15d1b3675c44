"""Choose where in the whole frame to look next, at a bounded cost a frame."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.histograms import Histograms
from kcfcli.core.tracking.patches import Pixels, Sampler, Window, planes
from kcfcli.core.tracking.pose import Pose
from kcfcli.core.tracking.scene import Scene

MOST_PROBES = 16_000  # pixels read to survey the frame's colours
PROBES_A_TILE = 10  # along each side, which is about three a target
# What successive visits to a tile try: a factor on the last size, and a share of the last angle.
GUESSES = ((1, 1), (1, 0), (0.75, 0), (1, 1), (1.33, 0))
# Every tile's claim to a turn grows by 1 a frame, and by up to these.
NEAR_BONUS = 4.0
COLOUR_BONUS = 30.0


class Sweep:
    """Tiles of the frame, each within a `reach` of pixels, that take turns to be searched.

    A tile's turn comes sooner if it is near the target's last place or has its colours.
    """

    def __init__(self, pixels: Pixels, reach: tuple[float, float], histograms: Histograms) -> None:
        self._histograms = histograms
        # The smallest reach keeps the number of tiles, and so the cost, bounded.
        least = math.sqrt(pixels.width * pixels.height / MOST_PROBES)
        columns = math.ceil(pixels.width / max(reach[0], least))
        rows = math.ceil(pixels.height / max(reach[1], least))
        width, height = pixels.width / columns, pixels.height / rows
        self._x, self._y = np.meshgrid(
            (np.arange(columns) + 0.5) * width, (np.arange(rows) + 0.5) * height
        )
        self._tile = max(width, height)
        self._probes = probes = min(math.isqrt(MOST_PROBES // (rows * columns)) or 1, PROBES_A_TILE)
        self._sampler = Sampler(rows * probes, columns * probes, 1)
        self._layers = planes(2, rows * probes, columns * probes)
        self._window = Window(pixels.width / 2, pixels.height / 2, width / probes, height / probes)
        self._claims = np.zeros((rows, columns))
        self._visits = np.zeros((rows, columns), int)

    def next(self, scene: Scene, pose: Pose, others: Sequence[Box], count: int) -> list[Pose]:
        """Return the poses to search around in this frame."""
        tiles_away = np.hypot(self._x - pose.x, self._y - pose.y) / self._tile
        colour = self._colour_contrast(scene, pose, others)
        self._claims += 1 + NEAR_BONUS / (1 + tiles_away**2) + COLOUR_BONUS * colour**2
        poses = []
        for _ in range(min(count, self._claims.size)):
            tile = np.unravel_index(self._claims.argmax(), self._claims.shape)
            size, turn = GUESSES[self._visits[tile] % len(GUESSES)]
            self._claims[tile] = 0
            self._visits[tile] += 1
            guess = pose.at(self._x.item(tile), self._y.item(tile))
            guess.angle *= turn
            guess.grow(size)
            poses.append(guess)
        return poses

    def _colour_contrast(self, scene: Scene, pose: Pose, others: Sequence[Box]) -> np.ndarray:
        """Return, for each tile, how far its best target-sized spot stands out in colour."""
        (rows, columns), probes, window = self._claims.shape, self._probes, self._window
        likelihood = self._histograms.by_pixel(self._sampler(scene.pixels, [window]))
        scene.layers(window, others, columns * probes, self._layers)
        foreground, cover = self._layers
        likelihood = (likelihood * (1 - cover) * (1 + np.minimum(foreground, 0)))[
            :, : columns * probes
        ]
        width, height = math.ceil(pose.w / window.step_x), math.ceil(pose.h / window.step_y)
        spots = cv2.blur(likelihood, (width, height)) - cv2.blur(
            likelihood, (3 * width, 3 * height)
        )
        best = spots.reshape(rows, probes, -1).max(axis=1).reshape(rows, columns, -1).max(axis=2)
        return np.maximum(best, 0)
