"""Frames that can be read again, in either direction."""

from collections.abc import Generator
from typing import Protocol

import numpy as np

Frames = Generator[tuple[int, np.ndarray], None, None]  # each with its number


class Footage(Protocol):
    """The frames that may be used, numbered from 0. Damage may leave a number out."""

    @property
    def size(self) -> tuple[int, int]:
        """A frame's width and height."""

    def forward(self, first: int) -> Frames:
        """Yield the frames from `first` to the end."""

    def backward(self, last: int, first: int) -> Frames:
        """Yield the frames from `last`, or from the end if that comes sooner, down to `first`."""
