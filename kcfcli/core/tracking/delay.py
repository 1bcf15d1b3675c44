"""Keep a sample from a few frames ago, to tell whether anything has changed since."""

import numpy as np

FRAMES = 4


class Delay:
    """Holds back the arrays that it is given.

    Attributes:
        earlier: One given FRAMES to 2 FRAMES calls ago, or zeros.
    """

    def __init__(self, like: np.ndarray) -> None:
        self.earlier, self._waiting = np.zeros_like(like), np.zeros_like(like)
        self._calls = 0

    def add(self, values: np.ndarray) -> None:
        """Take the newest array, which is copied if it is to be kept."""
        self._calls += 1
        if self._calls % FRAMES == 0:
            self.earlier, self._waiting = self._waiting, self.earlier
            self._waiting[:] = values
