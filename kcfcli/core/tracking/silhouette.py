"""Outline a target by colour alone, which follows it through changes that no template does."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.histograms import Histograms
from kcfcli.core.tracking.patches import Pixels, Sampler, Window
from kcfcli.core.tracking.pose import Pose, ramp

PROBES = 64  # along each side of the window
SIDES_ACROSS = 2.6  # the window, in the target's longer sides
SEED_SIGMA = 0.25  # of the window; blobs near its middle are preferred
LEAST_LIKELIHOOD, SHARE_OF_SEED = 0.55, 0.75  # A blob's pixels exceed both.
TELLING = (0.75, 0.95)  # the seed's likelihood at which a blob begins to count, and counts in full

# The usual overlap of blob and box at which blobs begin to count, and count in full.
AGREEMENT = (0.45, 0.65)
AGREEMENT_RATE = 0.01
RETRY_EVERY = 4  # frames between looks, while blobs don't count
AREA_RATE = 0.1
AREA_SIGMA = 0.6  # of the logarithm; it doubles over the first frames of a loss
DOUBLING_FRAMES = 30
PULL = 2.2  # times a blob's weight: the share of the way to it that a shapeless target moves
RIGID_ABOVE = 0.6  # A target that its template fits this well is left to the template.


class Blob(NamedTuple):
    """Connected pixels of the target's colours: their box, area and credibility from 0 to 1."""

    box: Box
    area: float
    weight: float


NO_BLOB = Blob(Box(0, 0, 0, 0), 0.0, 0.0)


class Silhouette:
    """Finds blobs, and learns whether they outline this target well."""

    def __init__(self, pixels: Pixels, pose: Pose, histograms: Histograms) -> None:
        self._histograms, self._sampler = histograms, Sampler(PROBES, PROBES, 1)
        bell = np.exp(-0.5 * (np.linspace(-0.5, 0.5, PROBES, dtype=np.float32) / SEED_SIGMA) ** 2)
        self._near = np.outer(bell, bell)
        self._calls = 0
        first = self._outline(pixels, pose)
        self._agreement, self._area = first.box.overlap(pose.box()), first.area or pose.w * pose.h

    def find(self, pixels: Pixels, pose: Pose, frames_lost: int) -> Blob | None:
        """Return the blob near a pose. It is credible if alone, and of about the usual area."""
        self._calls += 1
        if self._agreement < AGREEMENT[0] and self._calls % RETRY_EVERY:
            return None
        blob = self._outline(pixels, pose)
        if not blob.area:
            return blob
        sigma = AREA_SIGMA * (1 + ramp(frames_lost, 0, DOUBLING_FRAMES))
        usual = math.exp(-0.5 * (math.log(blob.area / self._area) / sigma) ** 2)
        return Blob(blob.box, blob.area, blob.weight * usual * ramp(self._agreement, *AGREEMENT))

    def follow(self, pose: Pose, blob: Blob, rigidity: float, freedom: float) -> None:
        """Learn from the blob at the target's pose, and pull that pose towards it."""
        box = pose.box()
        frames = RETRY_EVERY if self._agreement < AGREEMENT[0] else 1
        self._agreement += frames * AGREEMENT_RATE * (blob.box.overlap(box) - self._agreement)
        if blob.area:
            self._area *= (blob.area / self._area) ** AREA_RATE
        pull = min(freedom * PULL * blob.weight * ramp(rigidity, RIGID_ABOVE, 0), 1)
        if not pull:
            return
        pose.pull(blob.box, pull)
        pose.angle -= pull * math.sin(4 * pose.angle) / 4  # towards the nearest axis

    def _outline(self, pixels: Pixels, pose: Pose) -> Blob:
        """Return the likeliest blob, weighted by its share of the window's likely pixels."""
        step = SIDES_ACROSS * max(pose.w, pose.h) / PROBES
        window = Window(pose.x, pose.y, step, step)
        likelihood = cv2.blur(self._histograms.by_pixel(self._sampler(pixels, [window])), (3, 3))
        merit = cv2.blur(likelihood, (5, 5)) * likelihood * self._near
        y, x = divmod(int(merit.argmax()), PROBES)
        seed = likelihood.item(y, x)
        likely = likelihood > max(LEAST_LIKELIHOOD, SHARE_OF_SEED * seed)
        if not likely[y, x]:
            return NO_BLOB
        all_likely = int(np.count_nonzero(likely))
        count, _, _, (left, top, w, h) = cv2.floodFill(
            likely.view(np.uint8), None, (x, y), 2, flags=8
        )
        box = Box(*window.point(left - PROBES / 2, top - PROBES / 2), w * step, h * step)
        enclosed = max(w, h) < PROBES - 2
        return Blob(box, count * step**2, enclosed * ramp(seed, *TELLING) * count / all_likely)
