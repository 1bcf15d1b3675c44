"""Feature matches that can join the flow's, in the place of the original's SURF."""

from typing import NamedTuple

import cv2
import numpy as np

from kcfcli.core.compiled import kernel

MAX_FEATURES = 1000
REACH = 25  # A partner is nearer than this on both axes, in pixels.


class Keypoints(NamedTuple):
    """Positions (n, 2) and descriptors (n, d) of bytes whose squared distance is the measure."""

    points: np.ndarray
    descriptors: np.ndarray


def detect(grey: np.ndarray, mask: np.ndarray, method: str) -> Keypoints:
    """Find "orb" or "sift" features where the mask is not 0."""
    detector = {"orb": cv2.ORB, "sift": cv2.SIFT}[method].create(MAX_FEATURES)  # type: ignore[attr-defined]
    found, descriptors = detector.detectAndCompute(grey, mask)
    if not found:
        return Keypoints(np.empty((0, 2), np.float32), np.empty((0, 1), np.uint8))
    # Between single bits, the squared distance is ORB's Hamming distance.
    values = np.unpackbits(descriptors, axis=1) if method == "orb" else descriptors.astype(np.uint8)
    return Keypoints(np.array([keypoint.pt for keypoint in found], np.float32), values)


def keypoint_matches(previous: Keypoints, current: Keypoints) -> np.ndarray:
    """Return x, y, x′, y′ (4, n): each current feature with its likest earlier neighbour."""
    partners = np.empty(len(current.points), np.int64)
    _find_partners(previous, current, partners)
    matched = partners >= 0
    return np.hstack([previous.points[partners[matched]], current.points[matched]]).T


@kernel
def _find_partners(previous: Keypoints, current: Keypoints, partners: np.ndarray) -> None:
    for i in range(len(partners)):
        partners[i], least = -1, np.int32(1 << 30)
        for j in range(len(previous.points)):
            dx = abs(previous.points[j, 0] - current.points[i, 0])
            dy = abs(previous.points[j, 1] - current.points[i, 1])
            if (dx < REACH) & (dy < REACH):
                distance = np.int32(0)
                for d in range(current.descriptors.shape[1]):
                    gap = np.int32(previous.descriptors[j, d]) - np.int32(current.descriptors[i, d])
                    distance += gap * gap
                if distance < least:
                    partners[i], least = j, distance
