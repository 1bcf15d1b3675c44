"""Where a target is expected next, and how surely. Points are complex numbers x + iy."""

import math

from kcfcli.core.tracking.camera import Similarity

VELOCITY_RATE = 0.3
ERROR_RATE = 0.1
FIRST_ERROR, LEAST_ERROR = 0.3, 0.06  # target sizes
JUMP = 12  # spreads; such a step is a cut, and says nothing of the velocity
COASTING = 0.97  # share of the velocity kept from one hidden frame to the next
WIDENING = 0.35  # share of the usual error that each hidden frame adds
SPEED_DOUBT = 0.3  # share of the velocity that it adds


class Motion:
    """Constant velocity, both against the scene and within the picture.

    The first holds when the camera shakes, and the second when the camera follows the target.
    The two forecasts are weighted by how well each has done of late.

    Attributes:
        point: Where the target is expected in the present frame.
        spread: The usual distance of the target from that point.
        unseen: The frames since it was last seen, this one included.
    """

    def __init__(self, point: complex, size: float) -> None:
        self.point, self.spread, self.unseen = point, FIRST_ERROR * size, 0
        self._points, self._velocities = [point, point], [0j, 0j]
        self._errors = [self.spread**2] * 2
        self._steps = 0

    def predict(self, camera: Similarity, size: float) -> None:
        """Go on to the next frame."""
        self._points[0] += camera.shift_at(self._points[0])
        kept = COASTING**self.unseen
        self.unseen += 1
        self._points = [p + kept * v for p, v in zip(self._points, self._velocities, strict=True)]
        against, within = (error + (LEAST_ERROR * size) ** 2 for error in self._errors)
        share = within**2 / (against**2 + within**2)
        self.point = share * self._points[0] + (1 - share) * self._points[1]
        error, speed = math.sqrt(min(against, within)), abs(self._velocities[share < 0.5])
        self.spread = error + (self.unseen - 1) * (WIDENING * error + SPEED_DOUBT * speed)

    def correct(self, point: complex, trust: float) -> None:
        """Take note that the target was seen at a point."""
        self._steps += 1
        is_jump = abs(point - self.point) > JUMP * self.spread
        rate = max(VELOCITY_RATE * trust, 1 / self._steps)
        for k, expected in enumerate(self._points):
            miss = point - expected
            if self.unseen == 1 and not is_jump:
                self._velocities[k] += rate * miss
                self._errors[k] += max(ERROR_RATE, 1 / (1 + self._steps)) * (
                    abs(miss) ** 2 - self._errors[k]
                )
            else:
                self._velocities[k] *= 0.5
                self._errors[k] = max(self._errors[k], abs(self._velocities[k]) ** 2)
        self.point, self._points, self.unseen = point, [point, point], 0

    @property
    def speed(self) -> float:
        """Pixels a frame, against the scene."""
        return abs(self._velocities[0])

    def shift(self, point: complex) -> None:
        """Move to a point without taking that for the target's own movement."""
        self.point, self._points = point, [point, point]

    def surprise(self, point: complex) -> float:
        """Return minus the logarithm of a heavy-tailed bell around the expected point."""
        return math.log1p(abs(point - self.point) ** 2 / (4 * self.spread**2))
