"""What follows from two neighbouring frames alone, so that pairs can run side by side."""

import itertools
import threading
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from kcfcli.core.lanes import padded
from kcfcli.core.trajectories import camera, keypoints
from kcfcli.core.trajectories.buffers import Buffers
from kcfcli.core.trajectories.corners import CornerFinder
from kcfcli.core.trajectories.expansion import Expander
from kcfcli.core.trajectories.flow import FlowSolver
from kcfcli.core.trajectories.homography import fit_homography
from kcfcli.core.trajectories.packing import Packed
from kcfcli.core.trajectories.pyramid import Levels, Pyramid, view_level
from kcfcli.core.trajectories.settings import TrajectorySettings
from kcfcli.core.trajectories.stabilisation import Stabiliser


class Frame(NamedTuple):
    """One input frame.

    Attributes:
        number: What its trajectories give as frameNum.
        grey: uint8 (height, width).
        people: Boxes (n, 4) of left, top, right, bottom, kept out of the camera's motion.
    """

    number: int
    grey: np.ndarray
    people: np.ndarray | None = None


class Analysis(NamedTuple):
    """What a frame gives on its own."""

    grey: Pyramid
    expansion: Pyramid
    strength: np.ndarray
    seedable: np.ndarray
    keypoints: keypoints.Keypoints | None


@dataclass
class SharedFrame:
    """A frame that two pairs use; the first to need its analysis makes it."""

    frame: Frame
    analysis: Analysis | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Motion(NamedTuple):
    """From the previous frame to the current one. `waiting` is `stabilised`, put aside."""

    number: int
    previous: Analysis
    current: Analysis
    raw: Pyramid
    stabilised: Pyramid
    waiting: Pyramid | Packed
    homography: np.ndarray


class MotionEstimator:
    """Works on pairs of frames of one size. Not for two threads at once."""

    def __init__(self, levels: Levels, settings: TrajectorySettings, buffers: Buffers) -> None:
        self._levels, self._settings, self._buffers = levels, settings, buffers
        self._expander, self._solver = Expander(levels), FlowSolver(levels)
        self._corners = CornerFinder(levels, settings.pitch)
        self._stabiliser = Stabiliser(levels, self._expander, self._solver)
        self._mask = padded(tuple(levels.shapes[0]), np.uint8)

    def estimate(self, earlier: SharedFrame, later: SharedFrame) -> Motion:
        """Find the flow, the camera's motion, and the flow again with that taken out."""
        # The earlier frame is likely to be in another thread's hands, so it comes second.
        current, previous = self._analysis(later), self._analysis(earlier)
        raw = self._buffers.flows.take()
        self._solver.solve(previous.expansion, current.expansion, raw)
        if not self._settings.stabilize:
            stabilised, homography = raw, np.eye(3)
        else:
            homography = self._camera_motion(previous, current, raw, later.frame.people)
            stabilised = self._buffers.flows.take()
            frames = view_level(previous.grey, 0)[0], view_level(current.grey, 0)[0]
            self._stabiliser.stabilise(*frames, previous.expansion, raw, homography, stabilised)
        waiting = self._buffers.put_aside(stabilised)
        return Motion(later.frame.number, previous, current, raw, stabilised, waiting, homography)

    def _camera_motion(
        self, previous: Analysis, current: Analysis, raw: Pyramid, people: np.ndarray | None
    ) -> np.ndarray:
        camera.draw_mask(people, self._mask)
        corners = self._corners.strongest(previous.strength, self._mask)
        matches = camera.flow_matches(corners, view_level(raw, 0))
        if previous.keypoints and current.keypoints:
            extra = keypoints.keypoint_matches(previous.keypoints, current.keypoints)
            matches = np.hstack([matches, extra])
        return fit_homography(matches, max(self._mask.shape))

    def _analysis(self, shared: SharedFrame) -> Analysis:
        with shared.lock:
            if shared.analysis is None:
                shared.analysis = self._analyse(shared.frame)
            return shared.analysis

    def _analyse(self, frame: Frame) -> Analysis:
        grey, expansion = self._buffers.greys.take(), self._buffers.expansions.take()
        images = [view_level(grey, k)[0] for k in range(len(self._levels.scales))]
        images[0][:] = frame.grey
        for finer, coarser in itertools.pairwise(images):
            cv2.resize(finer, coarser.shape[::-1], coarser)
        self._expander.expand(images[0], expansion)
        strength = self._buffers.strengths.take()
        seedable = self._corners.measure(grey, strength)
        features = None
        if self._settings.keypoints:
            camera.draw_mask(frame.people, self._mask)
            features = keypoints.detect(images[0], self._mask, self._settings.keypoints)
        return Analysis(grey, expansion, strength, seedable, features)
