"""Seeded random samples of streams, in bounded memory."""

from collections.abc import Iterable, Sequence

import numpy as np


class Reservoir:
    """A uniform sample of at most `size` rows, whatever blocks they come in."""

    def __init__(self, size: int, seed: Sequence[int]) -> None:
        self._size, self._random = size, np.random.default_rng(seed)
        self._keys: list[np.ndarray] = []
        self._rows: list[np.ndarray] = []
        self._held, self._bar = 0, 1.0

    def add(self, rows: np.ndarray) -> None:
        # Every row draws a key, and the sample is the rows with the lowest.
        keys = self._random.random(len(rows))
        low = keys < self._bar
        self._keys.append(keys[low])
        self._rows.append(rows[low])
        self._held += len(self._keys[-1])
        if self._held > 1.5 * self._size:
            self._trim()
            self._bar = self._keys[0][-1]

    def rows(self) -> np.ndarray | None:
        """The sample in random order, so that its first rows are a sample too; None if empty."""
        if not self._held:
            return None
        self._trim()
        return self._rows[0]

    def _trim(self) -> None:
        keys = np.concatenate(self._keys)
        lowest = np.argsort(keys, kind="stable")[: self._size]
        self._rows = [np.concatenate(self._rows)]
        self._keys, self._rows, self._held = [keys[lowest]], [self._rows[0][lowest]], len(lowest)


class EvenSample:
    """Rows in equal numbers from many clips, with long clips making up for short ones."""

    def __init__(self, size: int) -> None:
        self._size, self._held = size, 0
        self._clips: dict[int, np.ndarray] = {}

    def add(self, clip: int, rows: np.ndarray) -> None:
        """Take a clip's rows, in random order. The order of the clips changes nothing."""
        self._clips[clip] = rows
        self._held += len(rows)
        if self._held > 1.25 * (self._size + len(self._clips)):
            self._trim()

    def draw(self, size: int, clips: Iterable[int]) -> np.ndarray:
        """`size` rows from the given clips, or all that are held if those are fewer."""
        self._trim()
        parts = [self._clips[clip] for clip in sorted(clips) if clip in self._clips]
        if not parts:
            return np.empty((0, 0), np.float32)
        share = _share([len(part) for part in parts], size)
        excess = sum(min(len(part), share) for part in parts) - size
        full = [index for index, part in enumerate(parts) if len(part) >= share]
        one_less = set(full[: max(excess, 0)])
        return np.concatenate([part[: share - (i in one_less)] for i, part in enumerate(parts)])

    def _trim(self) -> None:
        share = _share([len(rows) for rows in self._clips.values()], self._size)
        for clip, rows in self._clips.items():
            if len(rows) > share:
                self._clips[clip] = rows[:share].copy()
        self._held = sum(map(len, self._clips.values()))


def _share(counts: list[int], size: int) -> int:
    """The least number of rows from each clip, or all that it has, to give `size` in all."""
    for index, count in enumerate(sorted(counts)):
        if count * (remaining := len(counts) - index) >= size:
            return -(-size // remaining)
        size -= count
    return max(counts, default=0)
