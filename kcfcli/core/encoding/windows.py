"""A vector for each frame, over the trajectories that end in a window around it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kcfcli.core.encoding.codebook import Codebook
from kcfcli.core.encoding.fisher import FisherEncoder, Sums, fisher_vector
from kcfcli.core.encoding.projection import Projection
from kcfcli.core.encoding.settings import MAX_FRAMES, MAX_WINDOW, check_range
from kcfcli.core.errors import KcfError

BATCH = 64  # vectors reduced by one matrix product


@dataclass(frozen=True)
class WindowReduction:
    """The length of a window in frames, and the PCA that shortens its Fisher vector."""

    frames: int
    projection: Projection

    def __post_init__(self) -> None:
        check_range("the window", self.frames, 1, MAX_WINDOW)


class WindowEncoder:
    """Turns rows in frame order into one Fisher vector a frame, from frame 0 on.

    The window of frame f starts at f - length // 2. `emit` gets each frame's vector in turn, or
    None where the window holds no trajectory.
    """

    def __init__(
        self,
        codebook: Codebook,
        length: int,
        emit: Callable[[np.ndarray | None], None],
    ) -> None:
        self._codebook, self._length, self._emit = codebook, length, emit
        self._next, self._open = 0, -1  # the next frame to emit; the one now taking rows
        self._encoder, self._has_rows = FisherEncoder(codebook, codebook.layout()), False
        self._waiting: deque[tuple[int, Sums]] = deque()
        self.count = 0

    def add(self, rows: np.ndarray) -> None:
        if not len(rows):
            return
        for part in np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1):
            frame = int(part[0, 0])
            if not max(self._open, 0) <= frame < MAX_FRAMES:
                raise KcfError(
                    f"frameNum {frame} is out of order or range; per-frame vectors need one"
                    f" clip's lines in frame order, and under {MAX_FRAMES} frames."
                )
            if not self._has_rows or frame > self._open:
                self._emit_before(frame - (self._length - 1) // 2)
                self._open, self._has_rows = frame, True
            self._encoder.add(part)
        self.count += len(rows)

    def finish(self, end: int | None = None) -> None:
        """Emit the frames before `end`, or up to the last that had rows."""
        if end is not None and end <= self._open:
            raise KcfError(f"A line has frameNum {self._open}, so there are over {end} frames.")
        self._emit_before(self._open + 1 if end is None else end)

    def _emit_before(self, end: int) -> None:
        if self._has_rows:
            self._waiting.append((self._open, self._encoder.take_sums()))
            self._has_rows = False
        for frame in range(self._next, end):
            start = frame - self._length // 2
            while self._waiting and self._waiting[0][0] < start:
                self._waiting.popleft()
            inside = [sums for ended, sums in self._waiting if ended < start + self._length]
            self._emit(fisher_vector(self._codebook, _added(inside)) if inside else None)
        self._next = max(self._next, end)


class WindowReducer:
    """Shortens windows' vectors, and hands them to `write` in batches. No vector gives zeros."""

    def __init__(self, projection: Projection, write: Callable[[np.ndarray], None]) -> None:
        self._projection, self._write = projection, write
        self._centred = np.empty((BATCH, len(projection.mean)), np.float32)
        self._present: list[bool] = []

    def add(self, vector: np.ndarray | None) -> None:
        if vector is not None:
            np.subtract(vector, self._projection.mean, out=self._centred[sum(self._present)])
        self._present.append(vector is not None)
        if len(self._present) == BATCH:
            self.flush()

    def flush(self) -> None:
        present = np.array(self._present, bool)
        reduced = np.zeros((len(present), len(self._projection.axes)), np.float32)
        reduced[present] = self._centred[: present.sum()] @ self._projection.axes.T
        self._write(reduced)
        self._present.clear()


def _added(frames: list[Sums]) -> Sums:
    total = {name: sums.copy() for name, sums in frames[0].items()}
    for name, sums in total.items():
        for frame in frames[1:]:
            sums += frame[name]
    return total
