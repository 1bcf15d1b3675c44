"""A target's colours over its whole track, and those lately in its box."""

from typing import Self

import numpy as np

from kcfcli.core.tracking.signature import closeness

HEAD_START = 5  # The given frame counts as this many.
EARLY = 20  # frames that count in full; later ones count less and less
LATELY_RATE = 0.2


class Appearance:
    """Means of colour signatures.

    Attributes:
        signature: The long-term one, a unit vector.
        glimpses: The frames in a row for which the box has been in plain view.
    """

    def __init__(self, signature: np.ndarray) -> None:
        self.signature, self._sum = signature, HEAD_START * signature
        self._lessons = self.glimpses = 0
        self._lately = signature.copy()

    def glimpse(self, signature: np.ndarray) -> None:
        """Take note of the colours in a box that is in plain view, whoever is in it."""
        self.glimpses += 1
        self._lately += max(LATELY_RATE, 1 / self.glimpses) * (signature - self._lately)

    def lately_like(self, target: Self) -> float:
        """Return the closeness of the last few glimpses to a target's long-term signature."""
        return closeness(self._lately @ target.signature / np.sqrt(self._lately @ self._lately))

    def interrupt(self) -> None:
        """Take note that the box is not in plain view, so that later glimpses may be another's."""
        self.glimpses = 0

    def learn(self, signature: np.ndarray) -> None:
        """Take note of a frame in which the target was surely in plain view."""
        self._lessons += 1
        self._sum += signature * min(EARLY / self._lessons, 1)
        self.signature = self._sum / np.sqrt(self._sum @ self._sum)
