"""The large arrays of an extraction, used again from frame to frame."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from kcfcli.core.lanes import padded
from kcfcli.core.trajectories.expansion import COEFFICIENTS
from kcfcli.core.trajectories.histograms import CELL
from kcfcli.core.trajectories.memory import is_large
from kcfcli.core.trajectories.packing import Packed, new_packed, pack, unpack
from kcfcli.core.trajectories.pyramid import Levels, Pyramid, new_pyramid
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
        self._packed_flows = Stock(lambda: new_packed(flow_size))
        self._packs = is_large(levels, settings)

    def put_aside(self, flow: Pyramid) -> Pyramid | Packed:
        """Return a flow in the form in which it waits: itself, or a packed copy."""
        if not self._packs:
            return flow
        packed = self._packed_flows.take()
        pack(flow.memory, packed)
        return packed

    def restore(self, waiting: Pyramid | Packed) -> Pyramid:
        """Return a flow that was put aside, to be given back to `flows` after use."""
        if isinstance(waiting, Pyramid):
            return waiting
        flow = self.flows.take()
        unpack(waiting, flow.memory)
        self._packed_flows.give_back(waiting)
        return flow

    def discard(self, waiting: Pyramid | Packed) -> None:
        """Give back a flow that was put aside and is not needed."""
        if isinstance(waiting, Pyramid):
            self.flows.give_back(waiting)
        else:
            self._packed_flows.give_back(waiting)
