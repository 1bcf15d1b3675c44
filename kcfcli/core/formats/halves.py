"""float32 to float16 and back, with NumPy's results at some twenty times its speed.

Both functions work on the last `count` columns of C-contiguous tables. A float16 is held as the
uint16 with its bits, since numba has no such type.
"""

import numpy as np
from numpy import float32, uint16, uint32

from kcfcli.core.compiled import kernel

SHIFT = 23 - 10  # between the two mantissas' lengths
REBIAS = (127 - 15) << 23  # between the two exponents' biases
LARGEST = 65504.0
SMALLEST_NORMAL = 2.0**-14
SUBNORMAL_UNIT = 2.0**-24
HALF_BITS = 0x3F000000  # of 0.5, whose last place is SUBNORMAL_UNIT


def halved(table: np.ndarray) -> np.ndarray:
    """A float16 copy of a table. Values beyond its range become its largest."""
    halves = np.empty(table.shape, np.uint16)
    narrow(np.require(table, np.float32, ["C", "W"]), halves, table.shape[1])
    return halves.view(np.float16)


@kernel
def narrow(floats: np.ndarray, halves: np.ndarray, count: int) -> None:
    """Round to the nearest, and ties to even."""
    for row in range(len(floats)):
        source, target = floats[row, -count:], halves[row, -count:]
        for i in range(count):
            sign = uint32(float32(source[i]).view(uint32) >> uint32(16)) & uint32(0x8000)
            size = min(abs(source[i]), float32(LARGEST))
            bits = float32(size).view(uint32)
            is_odd = uint32(bits >> uint32(SHIFT)) & uint32(1)
            normal = uint32(bits - uint32(REBIAS - 0xFFF) + is_odd) >> uint32(SHIFT)
            subnormal = float32(size + float32(0.5)).view(uint32) - uint32(HALF_BITS)
            target[i] = uint16(sign | (subnormal if size < float32(SMALLEST_NORMAL) else normal))


@kernel
def widen(halves: np.ndarray, floats: np.ndarray, count: int) -> None:
    """Infinities and NaN, which `narrow` never gives, become numbers over LARGEST."""
    for row in range(len(floats)):
        source, target = halves[row, -count:], floats[row, -count:]
        for i in range(count):
            bits = uint32(source[i] & uint16(0x7FFF))
            normal = uint32(uint32(bits << uint32(SHIFT)) + uint32(REBIAS)).view(float32)
            subnormal = float32(np.int32(bits)) * float32(SUBNORMAL_UNIT)
            size = subnormal if bits < uint32(0x400) else normal
            target[i] = -size if source[i] & uint16(0x8000) else size
