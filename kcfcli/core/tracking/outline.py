"""Find the four sides of the object in a box, from its colours, its foreground and its edges.

Each cue gives a profile along the way out through a side. The odds that the side lies at some
point are `exp(sum of weights x the profiles' means in five bands around that point)`: a
conditional logit, whose weights all sides and all targets share.
"""

from collections.abc import Iterable

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import LANES, Lanes, load, maximum, minimum, splat, store, total
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.colour import colour_at
from kcfcli.core.tracking.patches import planes

SIZE = 48  # pixels along each side of the patch
HALF = 10  # of them from its middle to a side of the box
FIRST, LAST = SIZE // 2 - HALF, SIZE // 2 + HALF
NEAREST, FARTHEST = 4, 18  # the places tried for a side, in pixels from the middle
BANDS = (-7, -3, -1, 1, 3, 6)  # their borders, in pixels outward from such a place

# A row for each profile and a column for each band, fitted to public boxes of many kinds of target.
WEIGHTS = np.array(
    [
        (-0.29, -0.21, -0.22, -0.14, -0.9),  # colour, mean
        (-0.68, -0.46, 0.51, -0.19, 0.33),  # foreground, mean
        (1.9, 2.8, 3.53, -0.27, 0.4),  # edges across the way
        (0.88, 1.35, -4.25, -3.4, -1.71),  # edges along it
        (2.38, 1.7, 0.16, -0.05, 0.53),  # colour, greatest
        (0.35, 0.73, 0.12, -0.58, -0.03),  # foreground, greatest
    ],
    np.float32,
)
TAPS = np.repeat(WEIGHTS / np.diff(BANDS), np.diff(BANDS), axis=1).astype(np.float32)
PRIOR = (-0.092, 0.06)  # of the square of the distance out from the box's side, and of itself


class Outline:
    """Measures patches of SIZE x SIZE pixels, whose middle 2 HALF x 2 HALF are a box."""

    def __init__(self) -> None:
        self._cues = planes(2, 4, SIZE, SIZE)
        self._profiles = planes(2, len(WEIGHTS), SIZE)
        self._odds = np.zeros((4, FARTHEST - NEAREST + 1), np.float32)

    def __call__(
        self, patch: np.ndarray, likelihood: np.ndarray, foreground: np.ndarray
    ) -> np.ndarray:
        """Return the log odds of each place for the left, right, top and bottom side."""
        _measure(patch, likelihood, foreground, self._cues, self._profiles, self._odds)
        return self._odds


PLACES = (np.arange(NEAREST, FARTHEST + 1) / HALF - 1) / 2
_PRIOR = np.polyval([*PRIOR, 0], 2 * HALF * PLACES)


def offsets(odds: np.ndarray) -> np.ndarray:
    """Return how far each side is expected to lie outside the box's, in that box's sides."""
    chances = np.exp(odds + _PRIOR)
    return chances @ PLACES / chances.sum(axis=1)


def moved(box: Box, offsets: Iterable[float]) -> Box:
    """Return a box whose sides are moved outward by `offsets`."""
    left, right, top, bottom = map(float, offsets)
    x, y, w, h = box
    return Box(
        x - left * w, y - top * h, w * max(1 + left + right, 0.2), h * max(1 + top + bottom, 0.2)
    )


@kernel
def _measure(
    patch: np.ndarray,
    likelihood: np.ndarray,
    foreground: np.ndarray,
    cues: np.ndarray,
    profiles: np.ndarray,
    odds: np.ndarray,
) -> None:
    _find_cues(patch, likelihood, foreground, cues[0])
    for cue, turned in enumerate((0, 1, 3, 2)):  # Transposed, the two gradients change places.
        for y in range(SIZE):
            for x in range(FIRST, LAST):
                cues[1, turned, x, y] = cues[0, cue, y, x]
    for axis in range(2):
        _project(cues[axis], profiles[axis])
        _weigh(profiles[axis, :, ::-1], odds[2 * axis])
        _weigh(profiles[axis], odds[2 * axis + 1])


@inline
def _find_cues(
    patch: np.ndarray, likelihood: np.ndarray, foreground: np.ndarray, out: np.ndarray
) -> None:
    """Store likelihood, foreground and the x and y gradients, scaled by what the box holds."""
    colour, strength = splat(0.0), splat(0.0)
    for y in range(SIZE):
        above, below = max(y - 1, 0), min(y + 1, SIZE - 1)
        for x in range(0, SIZE, LANES):
            store(
                out,
                2,
                y,
                x,
                _contrast(colour_at(patch, y, 0, x - 1), colour_at(patch, y, 0, x + 1)),
            )
            store(
                out,
                3,
                y,
                x,
                _contrast(colour_at(patch, above, 0, x), colour_at(patch, below, 0, x)),
            )
        out[2, y, 0] = out[2, y, SIZE - 1] = 0
    for y in range(LANES, 2 * LANES):
        colour += load(likelihood, y, LANES)
        strength += load(out, 2, y, LANES) + load(out, 3, y, LANES)
    gain, knee = 1 / (total(colour) / LANES**2 + 0.1), total(strength) / (2 * LANES**2) + 3
    for y in range(SIZE):
        for x in range(0, SIZE, LANES):
            store(out, 0, y, x, minimum(load(likelihood, y, x) * gain, 1.2))
            store(out, 1, y, x, load(foreground, y, x))
            for cue in (2, 3):
                store(out, cue, y, x, load(out, cue, y, x) / (load(out, cue, y, x) + knee))


@inline
def _contrast(first: tuple[Lanes, ...], second: tuple[Lanes, ...]) -> Lanes:
    blue, green, red = first[0] - second[0], first[1] - second[1], first[2] - second[2]
    return abs(blue + 2 * green + red) * 0.25 + abs(red - green) + abs(blue - 0.5 * (green + red))


@inline
def _project(cues: np.ndarray, out: np.ndarray) -> None:
    """Store each cue's mean over the box's rows; for two, also the greatest mean of three rows."""
    for x in range(0, SIZE, LANES):
        for cue in range(4):
            sums, most = splat(0.0), splat(-3.0)
            for y in range(FIRST, LAST):
                sums += load(cues, cue, y, x)
            store(out, cue, x, sums * (1 / (2 * HALF)))
            if cue < 2:
                for y in range(FIRST, LAST - 2):
                    three = (
                        load(cues, cue, y, x)
                        + load(cues, cue, y + 1, x)
                        + load(cues, cue, y + 2, x)
                    )
                    most = maximum(most, three)
                store(out, 4 + cue, x, most * (1 / 3))


@inline
def _weigh(profiles: np.ndarray, odds: np.ndarray) -> None:
    """Store the log odds for the side that faces the profiles' end."""
    for place in range(len(odds)):
        start, sums = SIZE // 2 + NEAREST + place + BANDS[0], np.float32(0)
        for k in range(len(TAPS)):
            for tap in range(TAPS.shape[1]):
                sums += TAPS[k, tap] * profiles[k, start + tap]
        odds[place] = sums
