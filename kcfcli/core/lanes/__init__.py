"""Sixteen numbers at a time inside numba kernels.

A `Lanes` value holds 16 float32, int32 or boolean numbers and lives in registers: one with
AVX-512, two with AVX2, four with NEON. Operators work lane by lane, and a scalar operand is
repeated in the lanes' own type, so this smooths a row:

    for x in range(0, width, LANES):
        store(out, y, x, 0.5 * load(image, y, x) + 0.25 * (load(image, y, x - 1) + ...))

Unlike a loop left to the auto-vectoriser, such code has no overlap checks and no scalar tail, and
it can't silently fall back to one number at a time. A negative index does not wrap, and only the
tests check bounds (see `bounds`): arrays need margins, as `padded` gives.

`native` starts values of one register's width, and `filters` has short unrolled filters.
"""

from kcfcli.core.lanes.arithmetic import (
    all_lanes,
    floor,
    highest,
    lane_index,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    reinterpret,
    rint,
    splat,
    sqrt,
    to_float,
    to_int,
    total,
    where,
)
from kcfcli.core.lanes.memory import (
    aligned_zeros,
    gather,
    gather_pairs,
    load,
    padded,
    padded_width,
    prefetch,
    store,
    whole_lanes,
)
from kcfcli.core.lanes.shuffles import lane, merge, pick, transpose_fours
from kcfcli.core.lanes.vector import LANES, Lanes

__all__ = [
    "LANES",
    "Lanes",
    "aligned_zeros",
    "all_lanes",
    "floor",
    "gather",
    "gather_pairs",
    "highest",
    "lane",
    "lane_index",
    "load",
    "lowest_bit",
    "mask_bits",
    "maximum",
    "merge",
    "minimum",
    "padded",
    "padded_width",
    "pick",
    "prefetch",
    "reinterpret",
    "rint",
    "splat",
    "sqrt",
    "store",
    "to_float",
    "to_int",
    "total",
    "transpose_fours",
    "where",
    "whole_lanes",
]
