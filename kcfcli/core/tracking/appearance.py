"""What a target has looked like over its whole track, which later frames never overwrite."""

from typing import Self

import numpy as np

from kcfcli.core.tracking.signature import closeness

MOST_VIEWS = 12
EARLY = 20  # frames that count in full in the signature; later ones count less and less
LATELY_RATE = 0.2
SETTLING = 8  # sure frames that must follow a view before it is kept
NOVEL_BELOW = 0.7  # a view's cosine with the nearest one kept


class Appearance:
    """The given view, a gallery of later ones that differ, and the mean colour signature.

    Attributes:
        signature: A unit vector.
        glimpses: The frames in a row for which the box has been in plain view.
    """

    def __init__(self, view: np.ndarray, signature: np.ndarray) -> None:
        self._views = view.reshape(1, -1).copy()
        self.signature, self._sum = signature, 5 * signature
        self._waiting: np.ndarray | None = None
        self._sure_frames = self._lessons = self.glimpses = 0
        self._lately = signature.copy()

    def likeness(self, view: np.ndarray) -> tuple[float, float]:
        """Return a view's cosine with the given one, and with the nearest of all."""
        cosines = np.einsum("ij,j", self._views, view.ravel())
        return cosines.item(0), float(cosines.max())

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

    def learn(self, view: np.ndarray, signature: np.ndarray) -> None:
        """Take note of a frame in which the target was surely in plain view."""
        self._lessons += 1
        self._sum += signature * min(EARLY / self._lessons, 1)
        self.signature = self._sum / np.sqrt(self._sum @ self._sum)
        if self._sure_frames % SETTLING == 0:
            if self._waiting is not None and self.likeness(self._waiting)[1] < NOVEL_BELOW:
                self._keep(self._waiting)
            self._waiting = view.ravel().copy()
        self._sure_frames += 1

    def doubt(self) -> None:
        """Drop the last view, which may already show what has now hidden the target."""
        self._waiting, self._sure_frames = None, 1
        self.interrupt()

    def _keep(self, view: np.ndarray) -> None:
        """Add a view. If there are too many, the later of the two most alike goes."""
        self._views = views = np.vstack([self._views, view])
        if len(views) > MOST_VIEWS:
            redundant = np.tril(np.einsum("ik,jk", views, views), -1).max(axis=1).argmax()
            self._views = np.delete(views, redundant, axis=0)
