"""Resample windows of a frame into small float patches.

A patch is laid out so that sixteen lanes hold the same pixel of sixteen cells in a row:
`patch[colour, y, x % cell, x // cell]`, with colours B, G, R from 0 to 255.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    all_lanes,
    floor,
    gather,
    gather_pairs,
    lane_index,
    maximum,
    minimum,
    reinterpret,
    rint,
    store,
    to_float,
    to_int,
    where,
)

WORD = 4  # bytes that a gather reads


def whole_lanes(count: int) -> int:
    """Round up to a whole number of loads."""
    return -(-count // LANES) * LANES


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
    """A frame as flat bytes, so that one compiled kernel serves every layout.

    `pairs[i]` is the eight bytes from `data[i]` on, typed as `gather_pairs` wants them.
    """

    data: np.ndarray
    pairs: np.ndarray
    width: int
    height: int
    column_stride: int
    row_stride: int
    colour_stride: int

    @classmethod
    def of(cls, frame: np.ndarray) -> "Pixels":
        """View a grey, BGR or BGRA frame. Only flipped or planar arrays are copied."""
        frame = np.atleast_3d(frame)
        height, width, colours = frame.shape
        row_stride, column_stride, colour_stride = frame.strides
        span = (height - 1) * row_stride + (width - 1) * column_stride + colours
        interleaved = colours == 1 or colour_stride == 1
        if interleaved and min(row_stride, column_stride) >= 0 and 3 * WORD <= span < 2**31:
            data = as_strided(frame, (span,), (1,))
        else:
            data = np.append(frame, np.zeros(3 * WORD, np.uint8))
            row_stride, column_stride = width * colours, colours
        data.flags.writeable = False
        pairs = np.ndarray((len(data) - 2 * WORD + 1, 2), np.float32, data, strides=(1, WORD))
        return cls(data, pairs, width, height, column_stride, row_stride, int(colours > 1))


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


class Sampler:
    """Cuts `count` windows of `rows` x `columns` cells, side by side in one patch."""

    def __init__(self, rows: int, columns: int, cell: int, count: int = 1) -> None:
        self.patch = planes(3, rows * cell, cell, columns * count)
        self._columns = columns

    def __call__(self, pixels: Pixels, windows: Sequence[Window]) -> np.ndarray:
        """Fill and return the patch. Points outside the frame take the nearest pixel's value."""
        _sample(*pixels, np.asarray(windows, np.float32), self._columns, self.patch)
        return self.patch


@inline
def _taps(position: Lanes, gap: Lanes, size: int, stride: int) -> tuple[Lanes, Lanes, Lanes]:
    """Return the byte offsets of two pixels `gap` apart around a point, and the second's weight.

    A gap of 1 gives bilinear interpolation. Wider gaps average, which lessens aliasing.
    """
    first = floor(position - 0.5 * (gap - 1))
    return (
        to_int(minimum(maximum(first, 0), size - 1)) * stride,
        to_int(minimum(maximum(first + gap, 0), size - 1)) * stride,
        (position - first) * (1 / gap),
    )


@inline
def _read(data: np.ndarray, offset: Lanes) -> Lanes:
    """Return the bytes from `offset` on, the first one lowest, without reading past the end."""
    start = minimum(offset, len(data) - WORD)
    return gather(data, start) >> ((offset - start) << 3)


@inline
def _read_both(
    data: np.ndarray, pairs: np.ndarray, first: Lanes, second: Lanes
) -> tuple[Lanes, Lanes]:
    """`_read` at two offsets. Gathers take most of the time, and one serves for neighbours."""
    bits = (second - first) << 3
    if not all_lanes((bits <= 32) & (first < len(pairs))):
        return _read(data, first), _read(data, second)
    low, high = gather_pairs(pairs, first, 0)
    low, high = reinterpret(low), reinterpret(high)
    # A shift must be under 32 bits, and `>>` repeats the sign.
    half = bits >> 1
    carried = (-1 << (16 - half)) << (16 - half)
    return low, (low >> half >> half) & ~carried | high << (16 - half) << (16 - half)


@inline
def _mix(first: Lanes, second: Lanes, weight: Lanes) -> Lanes:
    return first + (second - first) * weight


@inline
def _byte(word: Lanes, shift: int) -> Lanes:
    return to_float((word >> shift) & 255)


@kernel
def _sample(
    data: np.ndarray,
    pairs: np.ndarray,
    width: int,
    height: int,
    column_stride: int,
    row_stride: int,
    colour_stride: int,
    windows: np.ndarray,
    columns: int,
    patch: np.ndarray,
) -> None:
    _, rows, cell, lanes = patch.shape
    for start in range(0, lanes, LANES):
        column = to_float(lane_index() + start)
        which = minimum(to_int((column + 0.5) / columns), len(windows) - 1)
        cos, sin = to_float(which), to_float(which)
        for index in range(len(windows)):
            cos = where(which == index, np.cos(windows[index, 4]), cos)
            sin = where(which == index, np.sin(windows[index, 4]), sin)
        centre_x, centre_y = gather(windows, which, 0) - 0.5, gather(windows, which, 1) - 0.5
        step_x, step_y = gather(windows, which, 2), gather(windows, which, 3)
        gap_x = maximum(rint(0.5 * (abs(cos) * step_x + abs(sin) * step_y)), 1)
        gap_y = maximum(rint(0.5 * (abs(sin) * step_x + abs(cos) * step_y)), 1)
        left_edge = (column - (to_float(which) + 0.5) * columns) * cell + 0.5
        for row in range(rows):
            down = step_y * (row + 0.5 - rows / 2)
            for phase in range(cell):
                across = step_x * (left_edge + phase)
                x, y = centre_x + cos * across - sin * down, centre_y + sin * across + cos * down
                left, right, rightward = _taps(x, gap_x, width, column_stride)
                top, bottom, downward = _taps(y, gap_y, height, row_stride)
                top_left, top_right = _read_both(data, pairs, top + left, top + right)
                low_left, low_right = _read_both(data, pairs, bottom + left, bottom + right)
                for colour in range(3):
                    shift = 8 * colour * colour_stride
                    upper = _mix(_byte(top_left, shift), _byte(top_right, shift), rightward)
                    lower = _mix(_byte(low_left, shift), _byte(low_right, shift), rightward)
                    store(patch, colour, row, phase, start, _mix(upper, lower, downward))
