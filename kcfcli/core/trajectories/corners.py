"""Corner strength, and the two things chosen by it: seeds for tracks and corners to match."""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import (
    LANES,
    highest,
    lane_index,
    load,
    lowest_bit,
    mask_bits,
    maximum,
    padded,
    splat,
    sqrt,
    store,
    to_float,
    where,
)
from kcfcli.core.trajectories.edges import mirror, mirror_margins
from kcfcli.core.trajectories.pyramid import Levels, Pyramid, level

QUALITY = 0.001  # Of the strongest corner, which a corner must exceed.
SOBEL_SCALE = 1 / 3060
MAX_CORNERS = 1000
CORNER_SPACING = 3


def grid_starts(levels: Levels, pitch: int) -> np.ndarray:
    """Number the seeding cells level by level, row by row; return each level's first, then all."""
    return np.append(0, np.cumsum((levels.shapes // pitch).prod(axis=1)))


class CornerFinder:
    """Finds corners in frames of one size. Not for two threads at once."""

    def __init__(self, levels: Levels, pitch: int) -> None:
        height, width = levels.shapes[0]
        self._pitch = pitch
        self._starts = grid_starts(levels, pitch)
        self._products = padded((5, 3, width))
        self._at_seeds = np.empty(self._starts[-1], np.float32)
        self._keys = np.empty(height * width, np.int64)
        self._crowded = np.zeros(
            (height + 2 * CORNER_SPACING, width + 2 * CORNER_SPACING), np.bool_
        )

    def measure(self, grey: Pyramid, strength: np.ndarray) -> np.ndarray:
        """Fill the padded `strength` of level 0, and return which cells may start a track."""
        seedable = np.empty(len(self._at_seeds), np.bool_)
        _measure(
            grey, self._pitch, self._starts, self._products, self._at_seeds, strength, seedable
        )
        return seedable

    def strongest(self, strength: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Return x and y (n, 2) of well-spaced peaks where the padded mask is not 0, best first."""
        keys = self._keys[: _list_peaks(strength, strength.view(np.int32), allowed, self._keys)]
        keys.sort()
        corners = np.empty((MAX_CORNERS, 2), np.int64)
        return corners[: _space_out(keys, self._crowded, corners)]


@kernel
def _measure(
    grey: Pyramid,
    pitch: int,
    starts: np.ndarray,
    scratch: np.ndarray,
    at_seeds: np.ndarray,
    finest: np.ndarray,
    seedable: np.ndarray,
) -> None:
    for k in range(len(grey.layout)):
        image = level(grey, k)[0]
        height, width = image.shape
        for y in range(height):
            mirror_margins(image[y], width)
        best, cell = 0.0, starts[k]
        for y in range(-1, height):
            if y + 1 < height:
                _gradient_products(image, y + 1, scratch[3], scratch[(y + 1) % 3])
            if y < 0:
                continue
            row = finest[y] if k == 0 else scratch[4, 0]
            best = max(best, _strength_row(scratch, y, height, width, row))
            if y % pitch == pitch // 2 and cell < starts[k + 1]:
                for column in range(width // pitch):
                    at_seeds[cell + column] = row[column * pitch + pitch // 2]
                cell += width // pitch
        for cell in range(starts[k], starts[k + 1]):
            seedable[cell] = at_seeds[cell] > QUALITY * best


@inline
def _gradient_products(image: np.ndarray, y: int, spare: np.ndarray, out: np.ndarray) -> None:
    """Sobel's g_x², g_x·g_y and g_y², each summed over three columns. The sums are exact."""
    height, width = image.shape
    above, below = mirror(y - 1, height), mirror(y + 1, height)
    for x in range(0, width, LANES):
        top_left, top_right = load(image, above, x - 1), load(image, above, x + 1)
        low_left, low_right = load(image, below, x - 1), load(image, below, x + 1)
        falling, rising = low_right - top_left, top_right - low_left
        g_x = to_float(falling + rising + 2 * (load(image, y, x + 1) - load(image, y, x - 1)))
        g_y = to_float(falling - rising + 2 * (load(image, below, x) - load(image, above, x)))
        store(spare, 0, x, g_x * g_x)
        store(spare, 1, x, g_x * g_y)
        store(spare, 2, x, g_y * g_y)
    for i in range(3):
        mirror_margins(spare[i], width)
    for i in range(3):
        for x in range(0, width, LANES):
            store(out, i, x, load(spare, i, x - 1) + load(spare, i, x) + load(spare, i, x + 1))


@inline
def _strength_row(products: np.ndarray, y: int, height: int, width: int, out: np.ndarray) -> float:
    """The smaller eigenvalue of the summed products; returns the row's largest."""
    above, here, below = mirror(y - 1, height) % 3, y % 3, mirror(y + 1, height) % 3
    best = splat(0.0)
    for x in range(0, width, LANES):
        a = load(products, above, 0, x) + load(products, here, 0, x) + load(products, below, 0, x)
        b = load(products, above, 1, x) + load(products, here, 1, x) + load(products, below, 1, x)
        c = load(products, above, 2, x) + load(products, here, 2, x) + load(products, below, 2, x)
        spread = 0.5 * (a - c)
        strength = (0.5 * (a + c) - sqrt(spread * spread + b * b)) * SOBEL_SCALE**2
        store(out, x, strength)
        best = maximum(best, where(lane_index() + x < width, strength, 0.0))
    return highest(best)


@kernel
def _list_peaks(
    strength: np.ndarray, strength_bits: np.ndarray, allowed: np.ndarray, keys: np.ndarray
) -> int:
    """Write a key for each strong 3×3 peak, such that keys sort as strengths do; count them."""
    height, width = strength.shape
    best = splat(0.0)
    for y in range(height):
        for x in range(0, width, LANES):
            usable = (load(allowed, y, x) > 0) & (lane_index() + x < width)
            best = maximum(best, where(usable, load(strength, y, x), 0.0))
    threshold, count = QUALITY * highest(best), 0
    for y in range(1, height - 1):
        for x in range(0, width, LANES):
            centre = around = load(strength, y, x)
            for j in range(-1, 2):
                for i in range(-1, 2):
                    around = maximum(around, load(strength, y + j, x + i))
            usable = (load(allowed, y, x) > 0) & (lane_index() + x > 0)
            usable &= lane_index() + x < width - 1
            peaks = mask_bits(usable & (centre >= around) & (centre > threshold))
            while peaks:
                column = x + lowest_bit(peaks)
                keys[count] = np.int64(strength_bits[y, column]) << 32 | y << 16 | column
                count += 1
                peaks &= peaks - 1
    return count


@kernel
def _space_out(keys: np.ndarray, crowded: np.ndarray, corners: np.ndarray) -> int:
    """Take peaks from the last key down, unless too near one already taken; count them."""
    count = 0
    for i in range(len(keys) - 1, -1, -1):
        x, y = keys[i] & 0xFFFF, keys[i] >> 16 & 0xFFFF
        if count == len(corners):
            break
        if not crowded[y + CORNER_SPACING - 1, x + CORNER_SPACING - 1]:
            corners[count, 0], corners[count, 1] = x, y
            count += 1
            _mark(crowded, x, y, True)
    for i in range(count):
        _mark(crowded, corners[i, 0], corners[i, 1], False)
    return count


@inline
def _mark(crowded: np.ndarray, x: int, y: int, value: bool) -> None:
    # The pixels nearer than 3 are exactly a 5×5 square.
    for j in range(2 * CORNER_SPACING - 1):
        for i in range(2 * CORNER_SPACING - 1):
            crowded[y + j, x + i] = value
