"""Finding the cuts between shots.

With d the mean absolute difference between the thumbnails of a frame and the one before, a shot
starts where

    d > NOISE + CONTRAST_SHARE · s + RATIO · (the largest d among the frames around)

and s is the thumbnails' standard deviation. Fast motion and flashes raise the neighbours' d too,
so they are no cuts. Nor are fades and dissolves.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import cv2
import numpy as np

from kcfcli.core.lanes import padded
from kcfcli.core.trajectories.motion import Frame
from kcfcli.core.trajectories.shrinking import Shrinker

THUMBNAIL = 24, 32
REACH = 3  # frames on each side: enough where a raised frame rate shows each picture three times
NOISE = 1.0  # grey levels
CONTRAST_SHARE = 0.1
RATIO = 1.5

# A frame, its d, and what is left of d above the terms for noise and contrast.
_Change = tuple[Frame | None, float, float]


def mark_cuts(frames: Iterable[Frame]) -> Iterator[tuple[Frame, bool]]:
    """Yield each frame, REACH frames late, with whether a new shot starts at it."""
    padding: _Change = None, 0.0, 0.0
    window = deque([padding] * REACH, maxlen=2 * REACH + 1)
    for change in chain(_changes(frames), repeat(padding, REACH)):
        window.append(change)
        frame, difference, excess = window[REACH]
        if frame and len(window) == window.maxlen:
            around = max(other[1] for i, other in enumerate(window) if i != REACH)
            window[REACH] = None, difference, excess  # Let go of the pixels.
            yield frame, excess > RATIO * around


def _changes(frames: Iterable[Frame]) -> Iterator[_Change]:
    shrinker, contrast = None, 0.0
    previous, current = padded(THUMBNAIL, np.uint8), padded(THUMBNAIL, np.uint8)
    for frame in frames:
        is_first = shrinker is None
        shrinker = shrinker or Shrinker(frame.grey.shape, THUMBNAIL)
        previous, current = current, previous
        shrinker.shrink(frame.grey, current)
        earlier_contrast, contrast = contrast, cv2.meanStdDev(current)[1].item()
        difference = 0.0 if is_first else cv2.norm(previous, current, cv2.NORM_L1) / current.size
        floor = NOISE + CONTRAST_SHARE * max(contrast, earlier_contrast)
        yield frame, difference, difference - floor
