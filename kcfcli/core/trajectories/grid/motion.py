"""The flow between small frames, with the camera's motion taken out.

A rough flow at half the size gives the camera's motion. The later frame is warped back by it, since
subtracting alone would leave false motion wherever there is no texture. What remains of the
camera's motion in the flow to the warped frame is then fitted and subtracted.
"""

import cv2
import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import LANES, padded, store
from kcfcli.core.trajectories.camera import draw_mask, warp_back
from kcfcli.core.trajectories.expansion import COEFFICIENTS, Expander
from kcfcli.core.trajectories.flow import FlowSolver
from kcfcli.core.trajectories.grid.camera import fit_affine, subtract
from kcfcli.core.trajectories.pyramid import Levels, Pyramid, level, new_pyramid, view_level
from kcfcli.core.trajectories.shrinking import Shrinker

Shape = tuple[int, int]  # height, width

LEVEL_STEP = 2
SMALLEST_LEVEL = 16  # pixels along its shorter side
REFINEMENTS = 1
STILL_CAMERA = 0.05  # No frame is warped by less than this many of the rough flow's pixels.


class _Scale:
    """The last two frames at one size, and the flow between them."""

    def __init__(self, source: Shape, shape: Shape) -> None:
        # Tables of one level would be another type to numba, and compile every kernel again.
        count = max(1 + int(np.log2(min(shape) / SMALLEST_LEVEL)), 2)
        scales = np.float32(LEVEL_STEP) ** np.arange(count, dtype=np.float32)
        self.levels = Levels(scales, np.rint(np.array(shape) / scales[:, None]).astype(np.int64))
        self._expander = Expander(self.levels)
        self._shrinker = Shrinker(source, shape)
        self._solver = FlowSolver(self.levels, LEVEL_STEP, REFINEMENTS)
        self.previous, self.current = self.new_frame(), self.new_frame()
        self._expansions = [new_pyramid(self.levels, COEFFICIENTS) for _ in range(2)]
        self._flows = new_pyramid(self.levels, 2)
        self.flow = view_level(self._flows, 0)
        self._mask, self._is_masked = padded(shape, np.uint8), True

    def new_frame(self) -> np.ndarray:
        """Return a uint8 image with the margins that the expander reads into."""
        return view_level(new_pyramid(self.levels, 1, np.uint8), 0)[0]

    def add(self, grey: np.ndarray) -> None:
        self.previous, self.current = self.current, self.previous
        self._expansions.reverse()
        self._shrinker.shrink(grey, self.current)
        self.expand(self.current, self._expansions[1])

    def expand(self, frame: np.ndarray, expansion: Pyramid) -> None:
        self._expander.expand(frame, expansion)
        _clear_rim(expansion)

    def solve(self, target: Pyramid | None = None) -> None:
        """Find the flow from the previous frame to the current one, or to another expansion."""
        self._solver.solve(self._expansions[0], target or self._expansions[1], self._flows)

    def camera_motion(self, people: np.ndarray | None, source: Shape) -> np.ndarray:
        """Return the affine field (2, 3) that fits the flow outside boxes on the source."""
        if people is not None:
            people = (people + 0.5) * np.tile(np.divide(self._mask.shape, source)[::-1], 2) - 0.5
        if people is not None or self._is_masked:
            draw_mask(people, self._mask)
            self._is_masked = people is not None
        field = np.empty((2, 3), np.float32)
        fit_affine(self.previous, self.flow, self._mask, field)
        return field


class SmallMotion:
    """Follows frames of one size, in order. Not for two threads at once."""

    def __init__(self, source: Shape, shape: Shape, stabilize: bool) -> None:
        self._source, self._fine = source, _Scale(source, shape)
        half = shape[0] // 2, shape[1] // 2
        self._rough = _Scale(shape, half) if stabilize else None
        self._warped = self._fine.new_frame()
        self._warped_expansion = new_pyramid(self._fine.levels, COEFFICIENTS)
        self._rough_to_fine, self._rough_to_source = _Resizing(half, shape), _Resizing(half, source)
        self._fine_to_source = _Resizing(shape, source)
        corners = [[0, half[1]] * 2, [0, 0, half[0], half[0]], [1] * 4]
        self._rough_corners = np.array(corners, np.float32)

    def add(self, grey: np.ndarray) -> None:
        """Take the next frame, at the source's size."""
        self._fine.add(grey)
        if self._rough:
            self._rough.add(self._fine.current)

    def estimate(
        self, people: np.ndarray | None, gain: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Work on the last two frames.

        Returns:
            The earlier small frame; its flow (2, height, width) times `gain`; and the camera's
            motion (3, 3) in the source's pixels. The first two last until the next frame.
        """
        fine, rough, warp = self._fine, self._rough, None
        if not cv2.norm(fine.previous, fine.current, cv2.NORM_L1):  # Edges would seem to move.
            fine.flow.fill(0)
            return fine.previous, fine.flow, np.eye(3)
        if rough is None:
            fine.solve()
            subtract(fine.flow, np.zeros((2, 3), np.float32), gain)
            return fine.previous, fine.flow, np.eye(3)
        rough.solve()
        field = rough.camera_motion(people, self._source)
        if max(map(abs, field.dot(self._rough_corners).flat)) < STILL_CAMERA:
            fine.solve()
        else:
            warp = self._rough_to_fine.map_of(field)
            warp_back(fine.previous, fine.current, warp, self._warped)
            fine.expand(self._warped, self._warped_expansion)
            fine.solve(self._warped_expansion)
        rest = fine.camera_motion(people, self._source)
        subtract(fine.flow, rest, gain)
        camera = self._fine_to_source.map_of(rest)
        if warp is not None:
            camera = self._rough_to_source.map_of(field).dot(camera)
        return fine.previous, fine.flow, camera


class _Resizing:
    """Carries motions from one size of a frame to another."""

    def __init__(self, old: Shape, new: Shape) -> None:
        y, x = np.divide(new, old)
        centres = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        self._to_new, self._to_old = centres[:, :2].copy(), np.linalg.inv(centres)
        self._identity = np.eye(3)

    def map_of(self, field: np.ndarray) -> np.ndarray:
        """The (3, 3) map at the new size that moves points as an affine field does at the old."""
        return self._identity + self._to_new.dot(field).dot(self._to_old)


@kernel
def _clear_rim(expansion: Pyramid) -> None:
    """Give the outermost pixels no say in the flow.

    The slightest motion takes them out of the frame, where they meet no slope. Along a strong edge
    that runs into the rim, that false difference would grow into a motion of many pixels.
    """
    for k in range(len(expansion.layout)):
        planes = level(expansion, k)
        _, height, width = planes.shape
        for plane in range(COEFFICIENTS):
            for x in range(0, width, LANES):
                store(planes, plane, 0, x, 0.0)
                store(planes, plane, height - 1, x, 0.0)
            for y in range(height):
                planes[plane, y, 0] = planes[plane, y, width - 1] = 0
