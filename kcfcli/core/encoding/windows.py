"""The vectors of a window that slides along a video."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kcfcli.core.encoding.codebook import Codebook
from kcfcli.core.encoding.fisher import FisherEncoder, Sums, fisher_vector
from kcfcli.core.encoding.projection import Projection
from kcfcli.core.encoding.settings import MAX_FRAMES, MAX_WINDOW, VectorSettings, check_range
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
    """Turns rows in frame order into a Fisher vector for each stride of frames, from frame 0 on.

    The window of stride s starts at s - length // 2. Each row is encoded once, whatever the
    overlap, since a window's statistics are the sum of its strides'.

    Args:
        length: Strides in a window.
        emit: Gets each vector in turn, or None where the window holds no trajectory.
        lag: A row counts for the frame that is this many before its last.
        stride: Frames from one window to the next.
        layout: Its cells in time divide each window.
        start: The frameNum that stands for frame 0.
    """

    def __init__(
        self,
        codebook: Codebook,
        length: int,
        emit: Callable[[np.ndarray | None], None],
        lag: int = 0,
        stride: int = 1,
        layout: VectorSettings | None = None,
        start: int = 0,
    ) -> None:
        self._codebook, self._length, self._emit = codebook, length, emit
        self._lag, self._stride, layout = lag, stride, layout or codebook.layout()
        self._pyramid = layout.pyramid
        in_space = tuple((across, down, 1) for across, down, _ in layout.pyramid)
        self._encoder = FisherEncoder(codebook, replace(layout, pyramid=in_space))
        self._next, self._open = 0, -1  # the next stride to emit; the one now taking rows
        self._start, self._last_frame = start, -1
        self._waiting: deque[tuple[int, Sums]] = deque()
        self.count = 0

    def add(self, rows: np.ndarray) -> None:
        if not len(rows):
            return
        is_one_frame = (rows[:, 0] == rows[0, 0]).all()
        for part in [rows] if is_one_frame else _by_frame(rows):
            frame = int(part[0, 0]) - self._start
            if not max(self._last_frame, 0) <= frame < MAX_FRAMES:
                raise KcfError(
                    f"frameNum {frame} is out of order or range; windows need one clip's lines in"
                    f" frame order, and under {MAX_FRAMES} frames."
                )
            self._last_frame = frame
            if (stride := max(frame - self._lag, 0) // self._stride) > self._open:
                self._emit_before(stride - (self._length - 1) // 2, stride + 1)
                self._open = stride
            self._encoder.add(part)
        self.count += len(rows)

    def finish(self, frames: int | None = None) -> None:
        """Emit the windows of this many frames, or of those up to the last that ended a row."""
        frames = self._last_frame + 1 if frames is None else frames
        if frames <= self._last_frame:
            raise KcfError(
                f"A line has frameNum {self._last_frame}, so there are over {frames} frames."
            )
        strides = -(-frames // self._stride)
        self._emit_before(strides, strides)

    def _emit_before(self, end: int, known: int) -> None:
        """Close the open stride, and emit those before `end`. There are `known` strides or more."""
        if self._open >= 0:
            self._waiting.append((self._open, self._encoder.take_sums()))
        for stride in range(self._next, end):
            start = stride - self._length // 2
            start, stop = max(start, 0), min(start + self._length, known)
            while self._waiting and self._waiting[0][0] < start:
                self._waiting.popleft()
            inside = [
                ((own + 0.5 - start) / (stop - start), sums)
                for own, sums in self._waiting
                if own < stop
            ]
            self._emit(self._vector(inside) if inside else None)
        self._next = max(self._next, end)

    def _vector(self, strides: list[tuple[float, Sums]]) -> np.ndarray:
        """The vector of some strides, each given with its time in the window from 0 to 1."""
        total = {}
        for name, first in strides[0][1].items():
            grids, cell = [], 0
            for across, down, spans in self._pyramid:
                grids.append(np.zeros((spans, across * down, *first.shape[1:]), first.dtype))
                for time, sums in strides:
                    grids[-1][int(time * spans)] += sums[name][cell : cell + across * down]
                cell += across * down
            total[name] = np.concatenate([cells for grid in grids for cells in grid])
        return fisher_vector(self._codebook, total, self._pyramid)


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


def _by_frame(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1)
