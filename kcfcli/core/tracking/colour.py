"""Features of brightness and colour, from patches as `patches.Sampler` lays them out."""

import numpy as np

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.lanes import (
    LANES,
    Lanes,
    load,
    reinterpret,
    splat,
    store,
    to_float,
    to_int,
    where,
)

# L (0 to 255), a and b of the k-means centres of random colours, most of them muted:
# g + s^2 (c - g) in sRGB, with the grey g, the colour c and the strength s all uniform.
PALETTE = np.array(
    [
        (22, 3, -2), (57, 1, 1), (79, 25, -22), (87, 50, -62), (91, -2, 4),
        (123, 1, -3), (125, 40, 27), (126, 44, -35), (137, -27, 32), (157, -2, 1),
        (161, 21, -21), (186, -24, 18), (193, 1, -1), (198, -39, 53), (228, -2, 2),
    ],
    np.float32,
)  # fmt: skip
MUTED = 30  # Half of the range of redness or blueness lies within this, at medium brightness.
CUBE_ROOT_BIAS = 709_921_077  # Two thirds of a float's exponent bias, tuned for the mantissa.


@inline
def _linear(value: Lanes) -> Lanes:
    """Undo sRGB's gamma, by a cubic that is within 0.002 of it."""
    v = value * (1 / 255)
    return v * (0.0125 + v * (0.6822 + v * 0.3053))


@inline
def _compress(value: Lanes) -> Lanes:
    """CIE's cube root with its linear toe: a third of the exponent, then one Halley step."""
    root = reinterpret(to_int(to_float(reinterpret(value)) * (1 / 3)) + CUBE_ROOT_BIAS)
    cube = root * root * root
    root *= (cube + 2 * value) / (2 * cube + value + 1e-9)
    return where(value > 0.008856, root, 7.787 * value + 16 / 116)


@inline
def lab(blue: Lanes, green: Lanes, red: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Convert sRGB to CIE Lab (D65), with L from 0 to 255."""
    b, g, r = _linear(blue), _linear(green), _linear(red)
    x = _compress(0.433953 * r + 0.376219 * g + 0.189828 * b)
    y = _compress(0.212671 * r + 0.715160 * g + 0.072169 * b)
    z = _compress(0.017758 * r + 0.109477 * g + 0.872765 * b)
    return 2.55 * (116 * y - 16), 500 * (x - y), 200 * (y - z)


@inline
def opponents(blue: Lanes, green: Lanes, red: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Return brightness, redness and blueness, from 0 to under 1. Muted colours are spread most."""
    light = (blue + red + 2 * green) * 0.25
    knee = (light + 64) * (MUTED / 192)  # Shade weakens a colour.
    redness, blueness = red - green, blue - 0.5 * (red + green)
    return (
        light * (1 / 256),
        0.5 + 0.5 * redness / (abs(redness) + knee),
        0.5 + 0.5 * blueness / (abs(blueness) + knee),
    )


@inline
def colour_at(patch: np.ndarray, y: int, phase: int, x: int) -> tuple[Lanes, Lanes, Lanes]:
    """Load blue, green and red."""
    return load(patch, 0, y, phase, x), load(patch, 1, y, phase, x), load(patch, 2, y, phase, x)


@kernel
def luma(patch: np.ndarray, out: np.ndarray) -> None:
    """Fill `out[0]` with the brightness, from -0.5 to 0.5, of a patch of one-pixel cells."""
    for y in range(out.shape[1]):
        for x in range(0, out.shape[2], LANES):
            blue, green, red = colour_at(patch, y, 0, x)
            store(out, 0, y, x, (0.114 * blue + 0.587 * green + 0.299 * red) * (1 / 255) - 0.5)


@inline
def _nearest_colour(lightness: Lanes, a: Lanes, b: Lanes) -> Lanes:
    least, nearest = splat(np.inf), splat(0)
    for k in range(len(PALETTE)):
        dl, da, db = lightness - PALETTE[k, 0], a - PALETTE[k, 1], b - PALETTE[k, 2]
        distance = dl * dl + da * da + db * db
        nearer = distance < least
        least, nearest = where(nearer, distance, least), where(nearer, k, nearest)
    return nearest


@kernel
def palette_shares(patch: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with each palette colour's share of the pixels of each inner cell."""
    cell = patch.shape[2]
    for row in range(out.shape[1]):
        for x in range(0, out.shape[2], LANES):
            for k in range(len(PALETTE)):
                store(out, k, row, x, 0.0)
            for y in range((row + 1) * cell, (row + 2) * cell):
                for phase in range(cell):
                    nearest = _nearest_colour(*lab(*colour_at(patch, y, phase, x + 1)))
                    for k in range(len(PALETTE)):
                        share = where(nearest == k, 1 / cell**2, 0)
                        store(out, k, row, x, load(out, k, row, x) + share)
