"""The large arrays of an extraction, used again from frame to frame."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from kcfcli.core.lanes import padded
from kcfcli.core.trajectories.expansion import COEFFICIENTS
from kcfcli.core.trajectories.histograms import CELL
from kcfcli.core.trajectories.packing import new_packed
from kcfcli.core.trajectories.pyramid import Levels, new_pyramid
from kcfcli.core.trajectories.settings import TrajectorySettings

Buffer = TypeVar("Buffer")


class Stock(Generic[Buffer]):
    """Hands out used buffers again, as fresh pages cost more than most kernels that fill them."""

    def __init__(self, make: Callable[[], Buffer]) -> None:
        self._make = make
        self._spare: list[Buffer] = []

    def take(self) -> Buffer:
        try:
            return self._spare.pop()
        except IndexError:
            return self._make()

    def give_back(self, buffer: Buffer) -> None:
        self._spare.append(buffer)


class Buffers:
    """The large arrays that pass between threads."""

    def __init__(self, levels: Levels, settings: TrajectorySettings) -> None:
        self.greys = Stock(lambda: new_pyramid(levels, 1, np.uint8))
        self.expansions = Stock(lambda: new_pyramid(levels, COEFFICIENTS))
        self.strengths = Stock(lambda: padded(tuple(levels.shapes[0])))
        self.flows = Stock(lambda: new_pyramid(levels, 2))
        self.descriptors = Stock(lambda: np.empty((0, settings.cells**2 * CELL), np.float32))
        flow_size = len(new_pyramid(levels, 2).memory)
        self.packed_flows = Stock(lambda: new_packed(flow_size))
