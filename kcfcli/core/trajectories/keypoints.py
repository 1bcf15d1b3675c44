"""Feature matches that can join the flow's, in the place of the original's SURF."""

from typing import NamedTuple

import cv2
import numpy as np

MAX_FEATURES = 1000
MIN_SIDE = 4  # pixels; OpenCV fails where its pyramid shrinks a side to nothing
REACH = 25  # A partner is nearer than this on both axes, in pixels.


class Keypoints(NamedTuple):
    """Positions (n, 2), descriptors (n, d), and OpenCV's norm for the distance between those."""

    points: np.ndarray
    descriptors: np.ndarray
    norm: int


def detect(grey: np.ndarray, mask: np.ndarray, method: str) -> Keypoints:
    """Find "orb" or "sift" features where the mask is not 0."""
    detector = {"orb": cv2.ORB, "sift": cv2.SIFT}[method].create(MAX_FEATURES)  # type: ignore[attr-defined]
    is_too_thin = min(grey.shape) < MIN_SIDE
    found, descriptors = ((), np.empty(0)) if is_too_thin else detector.detectAndCompute(grey, mask)
    points = np.array([keypoint.pt for keypoint in found], np.float32).reshape(-1, 2)
    return Keypoints(points, descriptors, detector.defaultNorm())


def keypoint_matches(previous: Keypoints, current: Keypoints) -> np.ndarray:
    """Return x, y, x′, y′ (4, n): each current feature with its likest earlier neighbour."""
    if not (len(previous.points) and len(current.points)):
        return np.empty((4, 0), np.float32)
    across, down = (
        abs(now[:, None] - before.copy()) < REACH
        for now, before in zip(current.points.T, previous.points.T, strict=True)
    )
    near = (across & down).view(np.uint8)
    matches = cv2.BFMatcher(current.norm).match(current.descriptors, previous.descriptors, near)
    earlier, later = [m.trainIdx for m in matches], [m.queryIdx for m in matches]
    return np.hstack([previous.points[earlier], current.points[later]]).T
