"""Outline a target by colour alone, which follows it through any change of shape."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.histograms import Histograms
from kcfcli.core.tracking.patches import Pixels, Sampler, Window
from kcfcli.core.tracking.pose import Pose, clamp

PROBES = 64
REACH = 2.6
THRESHOLD = 0.55
OF_PEAK = 0.75
ALONE = 1.0
AGREE_RATE = 0.03
AGREE_LOW, AGREE_SPAN = 0.45, 0.2
AREA_RATE = 0.1
AREA_TOLERANCE = 0.6
SEED_WIDTH = 0.25
CENTRE_PULL = 1.0


class Blob(NamedTuple):
    box: Box
    area: float
    weight: float


class Silhouette:
    def __init__(self, pixels: Pixels, pose: Pose, histograms: Histograms) -> None:
        self._histograms = histograms
        self._sampler = Sampler(PROBES, PROBES, 1)
        bell = np.exp(-0.5 * (np.linspace(-0.5, 0.5, PROBES) / SEED_WIDTH) ** 2)
        self._near = np.outer(bell, bell).astype(np.float32)
        self._agreement, self._area = 0.0, 1.0
        blob = self.find(pixels, pose)
        self._agreement, self._area = _overlap(blob.box, pose.box()), max(blob.area, 1)

    def find(self, pixels: Pixels, pose: Pose) -> Blob:
        step = REACH * max(pose.w, pose.h) / PROBES
        window = Window(pose.x, pose.y, step, step)
        likelihood = cv2.blur(self._histograms.by_pixel(self._sampler(pixels, [window])), (3, 3))
        y, x = divmod(
            int((cv2.blur(likelihood, (5, 5)) * likelihood * self._near).argmax()), PROBES
        )
        mask = (likelihood > max(THRESHOLD, OF_PEAK * likelihood.item(y, x))).view(np.uint8)
        if not mask[y, x]:
            return Blob(Box(0, 0, 0, 0), 0.0, 0.0)
        marked = cv2.countNonZero(mask)
        count, _, _, (left, top, w, h) = cv2.floodFill(mask, None, (x, y), 2, flags=8)
        box = Box(*window.point(left - PROBES / 2, top - PROBES / 2), w * step, h * step)
        area = count * step**2
        trust = clamp((self._agreement - AGREE_LOW) / AGREE_SPAN, 0, 1)
        usual = math.exp(-0.5 * (math.log(area / self._area) / AREA_TOLERANCE) ** 2)
        return Blob(box, area, trust * usual * (count / marked) ** ALONE * (max(w, h) < PROBES - 2))

    def follow(self, pose: Pose, blob: Blob, gain: float) -> None:
        box = pose.box()
        self._agreement += AGREE_RATE * (_overlap(blob.box, box) - self._agreement)
        if not blob.area:
            return
        self._area *= (blob.area / self._area) ** AREA_RATE
        pull = min(gain * blob.weight, 1)
        x, y = blob.box.centre
        moved = pose.at(
            pose.x + min(CENTRE_PULL * pull, 1) * (x - pose.x),
            pose.y + min(CENTRE_PULL * pull, 1) * (y - pose.y),
        )
        pose.x, pose.y = moved.x, moved.y
        wider, taller = pull * math.log(blob.box.w / box.w), pull * math.log(blob.box.h / box.h)
        pose.grow(math.exp((wider + taller) / 2))
        pose.stretch(math.exp((wider - taller) / 2 * math.cos(2 * pose.angle)))
        pose.angle -= pull * math.sin(4 * pose.angle) / 4


def _overlap(a: Box, b: Box) -> float:
    w = max(min(a.x + a.w, b.x + b.w) - max(a.x, b.x), 0)
    h = max(min(a.y + a.h, b.y + b.h) - max(a.y, b.y), 0)
    return w * h / (a.w * a.h + b.w * b.h - w * h)
