"""Flows at half their size, for large frames that wait to be described.

Those flows are most of an extraction's memory. Each run of 32 values is kept as 16-bit fractions
of its largest, so the error is below 1/65,000 of the local speed. Only the histograms read the
packed flow; positions and shapes come from the exact one.
"""

from typing import NamedTuple

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import (
    LANES,
    aligned_zeros,
    highest,
    load,
    maximum,
    rint,
    store,
    to_float,
    to_int,
)

LARGEST = 2**15 - 1
RUN = 2 * LANES


class Packed(NamedTuple):
    """For each run, LANES words of two fractions each, and the value of one unit."""

    words: np.ndarray
    units: np.ndarray


def new_packed(size: int) -> Packed:
    """Return room for the whole runs among `size` values."""
    return Packed(aligned_zeros((size // RUN, LANES), np.int32), np.zeros(size // RUN, np.float32))


@kernel
def pack(values: np.ndarray, packed: Packed) -> None:
    for run in range(len(packed.units)):
        first, second = load(values, run * RUN), load(values, run * RUN + LANES)
        largest = max(highest(maximum(abs(first), abs(second))), np.float32(1e-20))
        packed.units[run] = largest * np.float32(1 / LARGEST)
        scale = np.float32(LARGEST) / largest
        low, high = to_int(rint(first * scale)), to_int(rint(second * scale))
        store(packed.words, run, 0, low & 0xFFFF | high << 16)


@kernel
def unpack(packed: Packed, values: np.ndarray) -> None:
    for run in range(len(packed.units)):
        words, unit = load(packed.words, run, 0), packed.units[run]
        store(values, run * RUN, to_float(words << 16 >> 16) * unit)
        store(values, run * RUN + LANES, to_float(words >> 16) * unit)
