"""Follow one target from frame to frame."""

import pickle
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from kcfcli.core.arguments import naming_keywords, plain_fields
from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.tracking.box import Box, Result, check_placement
from kcfcli.core.tracking.copying import pickled
from kcfcli.core.tracking.group import new_group
from kcfcli.core.tracking.patches import Pixels
from kcfcli.core.tracking.settings import TrackerSettings


class Tracker:
    """Follows one target.

    Frames are uint8 arrays: grey (h, w), BGR (h, w, 3) or BGRA (h, w, 4). They may be read-only
    or have padded rows. No frame is kept. A tracker can be copied with `copy.deepcopy` and pickled.

    Args:
        first_frame: The frame in which `box` holds the target.
        box: x, y, w, h in pixels from the top left.
        method: "adaptive" or "classic"; short for the field of that name.
        settings: The options. Keyword arguments replace its fields.

    Raises:
        OptionError: An option is impossible, or the box is malformed, empty or outside the frame,
            or the frame is not an 8-bit image.
    """

    @naming_keywords()
    def __init__(
        self,
        first_frame: np.ndarray,
        box: Iterable[float],
        method: str | None = None,
        *,
        settings: TrackerSettings | None = None,
        **fields: Any,
    ) -> None:
        if not isinstance(settings, TrackerSettings | None):
            raise OptionError(f"settings is {settings!r}; give the options as keyword arguments.")
        if method is not None:
            fields["method"] = method
        self.settings = replace(
            settings or TrackerSettings(), **plain_fields(TrackerSettings, fields)
        )
        _check_frame(first_frame)
        self.first_box = Box.checked(box)
        self._size = first_frame.shape[:2]
        check_placement(self.first_box, *self._size)
        if self.settings.backward:
            raise OptionError("A Tracker can't go back; give backward=True to kcfcli.track.")
        self._group, pixels = new_group(self.settings), Pixels.of(first_frame)
        self._group.update(pixels, {})
        self._group.place("", pixels, self.first_box)

    def update(self, frame: np.ndarray) -> Result:
        """Find the target in the next frame, which must have the first frame's size."""
        _check_frame(frame)
        if frame.shape[:2] != self._size:
            raise KcfError(
                f"A frame is {frame.shape[1]}x{frame.shape[0]} but the first was"
                f" {self._size[1]}x{self._size[0]}; give frames of one size."
            )
        return self._group.update(Pixels.of(frame), {})[""]

    def __getstate__(self) -> bytes:
        return pickled(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


def warm_up(settings: TrackerSettings) -> None:
    """Compile the kernels that these settings need, or load them from the cache."""
    frame = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    tracker = Tracker(frame, (32, 32, 32, 32), settings=replace(settings, backward=False))
    for shown in [frame] * 3 + [np.zeros_like(frame)] * 8:
        tracker.update(shown)


def _check_frame(frame: np.ndarray) -> None:
    if not (
        isinstance(frame, np.ndarray)
        and frame.dtype == np.uint8
        and frame.size
        and (frame.ndim == 2 or (frame.ndim == 3 and frame.shape[2] in (1, 3, 4)))
    ):
        given = f"{frame.dtype} {frame.shape}" if isinstance(frame, np.ndarray) else type(frame)
        raise OptionError(f"A frame is {given}; give a uint8 array, grey (h, w) or BGR (h, w, 3).")
