"""Resample windows of a frame into small float patches.

A patch is laid out so that sixteen lanes hold the same pixel of sixteen cells in a row:
`patch[colour, y, x % cell, x // cell]`, with colours B, G, R from 0 to 255.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    floor,
    gather,
    maximum,
    minimum,
    prefetch,
    store,
    to_float,
    to_int,
    where,
    whole_lanes,
)
from kcfcli.core.lanes.native import WIDTH, lane_index, load, splat
from kcfcli.core.tracking.box import Box

WORD = 4  # bytes that a gather reads


def planes(*shape: int) -> np.ndarray:
    """Return float32 zeros with rows of whole loads, safe to read a load past either end."""
    *leading, width = shape
    size = math.prod(leading) * whole_lanes(width)
    return aligned_zeros(size + 2 * LANES)[LANES:-LANES].reshape(*leading, -1)


def as_planes(values: np.ndarray) -> np.ndarray:
    """Copy an array into the layout of `planes`."""
    copy = planes(*values.shape)
    copy[..., : values.shape[-1]] = values
    return copy


class Pixels(NamedTuple):
    """A frame as flat bytes, so that one compiled kernel serves every layout."""

    data: np.ndarray
    width: int
    height: int
    column_stride: int
    row_stride: int
    colours: int

    @classmethod
    def of(cls, frame: np.ndarray) -> "Pixels":
        """View a grey, BGR or BGRA frame. Only flipped, planar or minute arrays are copied."""
        frame = frame[..., None] if frame.ndim == 2 else frame
        height, width, channels = frame.shape
        row_stride, column_stride, colour_stride = frame.strides
        span = (height - 1) * row_stride + (width - 1) * column_stride + channels
        interleaved = channels == 1 or colour_stride == 1
        ordered = column_stride >= 0 and WORD <= row_stride < span < 2**31
        if not (interleaved and ordered and height > 1):
            frame = np.ascontiguousarray(np.pad(frame, ((0, 1), (0, WORD), (0, 0)), "edge"))
            row_stride, column_stride, _ = frame.strides
        data = frame.ravel() if frame.flags.c_contiguous else as_strided(frame, (span,), (1,))
        data.flags.writeable = False
        return cls(data, width, height, column_stride, row_stride, min(channels, 3))


class Window(NamedTuple):
    """Where a patch lies: its centre in the frame, the frame pixels that one of its pixels spans
    along each of its own axes, and its clockwise turn in radians."""

    x: float
    y: float
    step_x: float
    step_y: float
    angle: float = 0.0

    def point(self, across: float, down: float) -> tuple[float, float]:
        """Return the frame position of an offset from the centre, in the patch's pixels."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        across, down = across * self.step_x, down * self.step_y
        return self.x + cos * across - sin * down, self.y + sin * across + cos * down

    def offset(self, x: float, y: float) -> tuple[float, float]:
        """Undo `point`."""
        cos, sin, x, y = math.cos(self.angle), math.sin(self.angle), x - self.x, y - self.y
        return (cos * x + sin * y) / self.step_x, (cos * y - sin * x) / self.step_y


class Sampler:
    """Cuts `count` windows of `rows` x `columns` cells, side by side in one patch.

    The windows should be of about one scale, as the first one sets how widely all are averaged.
    """

    def __init__(self, rows: int, columns: int, cell: int, count: int = 1) -> None:
        self.patch = planes(3, rows * cell, cell, columns * count)
        self._columns = columns
        self._offsets = aligned_zeros(rows * cell * cell * WIDTH, np.int32)
        self._weights = planes(2, len(self._offsets))

    def __call__(self, pixels: Pixels, windows: Sequence[Window]) -> np.ndarray:
        """Fill and return the patch. Points outside the frame take the nearest pixel's value."""
        _sample(
            *pixels,
            np.asarray(windows, np.float32),
            self._columns,
            self._offsets,
            self._weights,
            self.patch,
        )
        return self.patch


class Thumbnail:
    """Shrinks whole frames to about `most` square pixels.

    Attributes:
        shape: Its rows and columns.
        step: The frame pixels that one of its own spans.
        origin: The frame position of its top left corner.
        patch: The last frame given.
    """

    def __init__(self, pixels: Pixels, most: int) -> None:
        width, height = pixels.width, pixels.height
        self.step = step = max(math.sqrt(width * height / most), 1.0)
        self.shape = rows, columns = max(round(height / step), 8), max(round(width / step), 8)
        self.origin = (width - columns * step) / 2, (height - rows * step) / 2
        self._window = Window(width / 2, height / 2, step, step)
        self._sampler = Sampler(rows, columns, 1)
        self.patch = self._sampler.patch

    def __call__(self, pixels: Pixels) -> np.ndarray:
        """Fill and return the patch."""
        return self._sampler(pixels, [self._window])

    def region(self, box: Box) -> tuple[slice, slice]:
        """Return the rows and columns that a box touches."""
        x, y = (box.x - self.origin[0]) / self.step, (box.y - self.origin[1]) / self.step
        return (
            slice(max(int(y), 0), max(int(y + box.h / self.step) + 1, 0)),
            slice(max(int(x), 0), max(int(x + box.w / self.step) + 1, 0)),
        )

    def mask(self, boxes: Iterable[Box], out: np.ndarray) -> None:
        """Fill a plane with 0 under the boxes, and 1 elsewhere."""
        out.fill(1)
        for box in boxes:
            out[self.region(box)] = 0


@inline
def _gap(step: float, size: int) -> int:
    """Return the distance between the two pixels that are mixed along an axis.

    A gap of 1 gives bilinear interpolation. Wider gaps average, which lessens aliasing.
    """
    return min(max(int(0.5 * step + 0.5), 1), size - 1)


@inline
def _taps(position: Lanes, gap: int, size: int) -> tuple[Lanes, Lanes]:
    """Return the first of two pixels `gap` apart around a point, and the second's weight."""
    position = minimum(maximum(position, 0), size - 1)
    first = minimum(maximum(floor(position - 0.5 * (gap - 1)), 0), size - 1 - gap)
    return first, (position - first) * (1 / max(gap, 1))


@inline
def _mix(first: Lanes, second: Lanes, weight: Lanes) -> Lanes:
    return first + (second - first) * weight


@inline
def _by_lane(windows: np.ndarray, which: Lanes) -> tuple[Lanes, ...]:
    """Return the centre, and the frame offsets of a step across and down, of each lane's window."""
    cos = sin = splat(0.0)
    for index in range(len(windows)):
        cos = where(which == index, np.cos(windows[index, 4]), cos)
        sin = where(which == index, np.sin(windows[index, 4]), sin)
    step_x, step_y = gather(windows, which, 2), gather(windows, which, 3)
    x, y = gather(windows, which, 0) - 0.5, gather(windows, which, 1) - 0.5
    return x, y, cos * step_x, sin * step_x, -sin * step_y, cos * step_y


@kernel
def _sample(
    data: np.ndarray,
    width: int,
    height: int,
    column_stride: int,
    row_stride: int,
    colours: int,
    windows: np.ndarray,
    columns: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    patch: np.ndarray,
) -> None:
    _, rows, cell, _ = patch.shape
    _, _, step_x, step_y, angle = windows[0]
    cos, sin = abs(np.cos(angle)), abs(np.sin(angle))
    gap_x = _gap(cos * step_x + sin * step_y, width)
    gap_y = max(_gap(sin * step_x + cos * step_y, height), 1)
    # Upper pixels begin their words and lower ones end theirs, so no read leaves the frame.
    spare = WORD - colours
    right, below = gap_x * column_stride, gap_y * row_stride - spare
    corners = data, data[right:], data[below:], data[below + right :]
    for start in range(0, columns * len(windows), WIDTH):
        column = to_float(lane_index() + start)
        which = minimum(to_int((column + 0.5) / columns), len(windows) - 1)
        x, y, across_x, across_y, down_x, down_y = _by_lane(windows, which)
        left_edge = (column - (to_float(which) + 0.5) * columns) * cell + 0.5
        # Two loops, since one would be a chain too long for the processor to overlap.
        for row in range(rows):
            down = row + 0.5 - rows / 2
            row_x, row_y = x + down_x * down, y + down_y * down
            for phase in range(cell):
                left, rightward = _taps(row_x + across_x * (left_edge + phase), gap_x, width)
                top, downward = _taps(row_y + across_y * (left_edge + phase), gap_y, max(height, 2))
                at = (row * cell + phase) * WIDTH
                store(offsets, at, to_int(top) * row_stride + to_int(left) * column_stride)
                store(weights, 0, at, rightward)
                store(weights, 1, at, downward)
                ahead = offsets[at + (2 * phase + 1) * WIDTH // (2 * cell)]
                prefetch(data, ahead)
                prefetch(data, ahead + below)
        for row in range(rows):
            for phase in range(cell):
                at = (row * cell + phase) * WIDTH
                offset, rightward, downward = (
                    load(offsets, at),
                    load(weights, 0, at),
                    load(weights, 1, at),
                )
                a, b = gather(corners[0], offset), gather(corners[1], offset)
                c, d = gather(corners[2], offset), gather(corners[3], offset)
                c, d = c >> 8 * spare, d >> 8 * spare
                for colour in range(3):
                    unit = 1 << 8 * colour if colours > 1 else 1
                    byte = 255 * unit
                    upper = _mix(to_float(a & byte), to_float(b & byte), rightward)
                    lower = _mix(to_float(c & byte), to_float(d & byte), rightward)
                    store(
                        patch, colour, row, phase, start, _mix(upper, lower, downward) * (1 / unit)
                    )
