"""The given view of a target and later ones that differ from it, which are never overwritten."""

import numpy as np

MOST_VIEWS = 12
SETTLING = 8  # sure frames that must follow a view, or it may already show an occluder
NOVEL_BELOW = 0.7  # a view's cosine with the nearest one kept


class Gallery:
    """Holds views of length 1."""

    def __init__(self, view: np.ndarray) -> None:
        self._views = view.reshape(1, -1).copy()
        self._waiting = self._views[0]

    def likeness(self, view: np.ndarray) -> tuple[float, float]:
        """Return a view's cosine with the given one, and with the nearest of all."""
        cosines = np.einsum("ij,j", self._views, view.ravel())
        return cosines.item(0), float(cosines.max())

    def learn(self, view: np.ndarray, sure_frames: int) -> None:
        """Take the view of a sure frame, given the number of those since the last loss."""
        if sure_frames % SETTLING == 1:
            if sure_frames > SETTLING and self.likeness(self._waiting)[1] < NOVEL_BELOW:
                self._keep(self._waiting)
            self._waiting = view.ravel().copy()

    def _keep(self, view: np.ndarray) -> None:
        """Add a view. If there are too many, the later of the two most alike goes."""
        self._views = views = np.vstack([self._views, view])
        if len(views) > MOST_VIEWS:
            redundant = np.tril(np.einsum("ik,jk", views, views), -1).max(axis=1).argmax()
            self._views = np.delete(views, redundant, axis=0)
