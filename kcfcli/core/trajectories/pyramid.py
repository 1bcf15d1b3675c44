"""The sizes of the levels, and images at every level in one block of memory."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import DTypeLike

from kcfcli.core.lanes import LANES, aligned_zeros, padded_width
from kcfcli.core.lanes.vector import primitive
from kcfcli.core.trajectories.settings import TrajectorySettings

SCALE_STEP = np.float32(np.sqrt(2))


class Levels(NamedTuple):
    """Scales (levels,) and heights and widths (levels, 2), fine to coarse."""

    scales: np.ndarray
    shapes: np.ndarray


def plan_levels(height: int, width: int, settings: TrajectorySettings) -> Levels:
    """Return the levels that hold a whole patch.

    The scales accumulate in float32 as the original's do: exact powers of √2 would change the
    blur of levels 4 and 6, and some sizes.
    """
    scales, side = [np.float32(1)], np.float32(min(height, width)) / SCALE_STEP
    while side >= settings.patch and len(scales) < settings.levels:
        scales.append(scales[-1] * SCALE_STEP)
        side /= SCALE_STEP
    shapes = np.rint(np.array([height, width], np.float32) / np.array(scales)[:, None])
    return Levels(np.array(scales), shapes.astype(np.int64))


def finest(levels: Levels) -> Levels:
    """Return the full-size level alone."""
    return Levels(levels.scales[:1], levels.shapes[:1])


class Pyramid(NamedTuple):
    """Some planes at every level, so that one kernel call covers them all.

    A row of `layout` is a level's first byte in `memory`, its shape and its strides.
    The planes of a row lie together, and rows have the margins that lanes need.
    """

    memory: np.ndarray
    layout: np.ndarray


def new_pyramid(levels: Levels, planes: int, dtype: DTypeLike = np.float32) -> Pyramid:
    """Return a pyramid of zeros."""
    size = np.dtype(dtype).itemsize
    guard = 4 * LANES * size  # Loads may overrun the first and last rows by this much.
    layout, start = [], guard
    for height, width in levels.shapes.tolist():
        row = padded_width(width) * size
        layout.append((start, planes, height, width, row, planes * row, size))
        start += planes * height * row
    return Pyramid(aligned_zeros((start + guard) // size, dtype), np.array(layout, np.int64))


def overlaid(levels: Levels, planes: int) -> Pyramid:
    """Return a pyramid for use one level at a time, whose levels all share the finest's memory."""
    layout = new_pyramid(levels, planes).layout
    layout[:, 0] = layout[0, 0]
    return Pyramid(new_pyramid(finest(levels), planes).memory, layout)


def view_level(pyramid: Pyramid, k: int) -> np.ndarray:
    """Return level k as an array (planes, height, width)."""
    start, *sizes = pyramid.layout[k].tolist()
    return np.ndarray(sizes[:3], pyramid.memory.dtype, pyramid.memory, start, sizes[3:])


@primitive
def level(_: Any, pyramid: Any, k: Any) -> Any:
    """`view_level` for kernels, where an ordinary function may not return a new view."""
    view_type = types.Array(pyramid[0].dtype, 3, "A")

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory, layout = (
            context.make_array(pyramid[i])(context, builder, builder.extract_value(values[0], i))
            for i in range(2)
        )
        row = builder.gep(layout.data, [builder.mul(values[1], values[1].type(7))])
        start, *sizes = (builder.load(cgutils.gep(builder, row, i)) for i in range(7))
        data = cgutils.pointer_add(builder, memory.data, start)
        view = context.make_array(view_type)(context, builder)
        context.populate_array(
            view,
            data=data,
            shape=sizes[:3],
            strides=sizes[3:],
            itemsize=memory.itemsize,
            meminfo=memory.meminfo,
        )
        return view._getvalue()

    return view_type(pyramid, types.intp), lower
