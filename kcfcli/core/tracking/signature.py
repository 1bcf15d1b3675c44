"""A target's colours in stripes from top to bottom, which outlast changes of its outline."""

import math

import numpy as np

from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import LANES, load, maximum, splat, sqrt, total
from kcfcli.core.tracking.colour import colour_at, opponents
from kcfcli.core.tracking.outline import FIRST, HALF

STRIPES = 4
BINS = 10  # of brightness, and of each of two differences between colours


def signature(patch: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a unit vector for the box in an outline's patch, whose pixels have these weights.

    It holds the roots of histograms, so the product of two is Bhattacharyya's coefficient.
    """
    out = np.empty(STRIPES * 3 * BINS, np.float32)
    _describe(patch, weights, out)
    return out


def closeness(cosine: float) -> float:
    """Spread out the products of two signatures, nearly all of which are close to 1."""
    return -0.5 * math.log(1.005 - min(cosine, 1))


@kernel
def _describe(patch: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Each of the middle LANES columns shares its weight between the two nearest bins."""
    rows, mass = 2 * HALF // STRIPES, 1e-6
    for stripe in range(STRIPES):
        top = FIRST + stripe * rows
        for k in range(BINS):
            a = b = c = splat(0.0)
            for y in range(top, top + rows):
                light, redness, blueness = opponents(*colour_at(patch, y, 0, LANES))
                weight = load(weights, y, LANES)
                a += weight * maximum(1 - abs(sqrt(light) * (BINS - 1) - k), 0)
                b += weight * maximum(1 - abs(redness * (BINS - 1) - k), 0)
                c += weight * maximum(1 - abs(blueness * (BINS - 1) - k), 0)
            at = 3 * (stripe * BINS + k)
            out[at], out[at + 1], out[at + 2] = total(a), total(b), total(c)
            mass += total(a + b + c)
    for i in range(len(out)):
        out[i] = np.sqrt(out[i] / mass)
