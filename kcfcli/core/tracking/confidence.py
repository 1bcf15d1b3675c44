"""Weigh the evidence that a place holds the target, against what is usual for that target.

Three questions have three answers, each in log odds: whether a target that was seen a frame ago
is still there, whether a lost one has been found, and whether the box is on the right object.
"""

import math
from typing import NamedTuple

import numpy as np

USUAL_RATE = 0.025
MEMORY_RATE = 0.1
DOUBT_KEPT = 0.998


class Looks(NamedTuple):
    """How much a place looks like the target, by each model. The defaults are typical values."""

    response: float = 0.45
    colour: float = 0.35
    recent: float = 0.55
    first: float = 0.5
    gallery: float = 0.55
    signature: float = 1.5
    foreground: float = 0.0
    blob: float = 0.2

    @property
    def support(self) -> float:
        """About 2 for an unchanged target, and 0.2 for background."""
        templates = 0.35 * self.recent + 0.25 * (self.first + self.gallery)
        return self.response + 0.6 * self.colour + templates + 0.5 * self.blob


class Circumstances(NamedTuple):
    """What else bears on whether a place holds the target."""

    stuck: float
    surprise: float
    spread: float
    unseen: float
    cover: float
    outside: float
    left: float
    rival: float
    other: float
    background: float
    streak: float
    last: float


STUCK, RELATIVE, NEEDED, SIGNATURE, BACKGROUND, COVER, OUTSIDE, SURPRISE = (
    0.35,
    0.2,
    0.44,
    0.3,
    1.5,
    0.15,
    1.0,
    0.04,
)
FOUND = 0.0
WEIGHTS = {
    "constant": (0.29, 1.47),
    "response": (1.87, 1.45),
    "colour": (0.81, 0.00),
    "recent": (4.33, 0.00),
    "first": (0.00, 0.00),
    "gallery": (0.79, 0.44),
    "signature": (0.83, 0.98),
    "foreground": (0.00, 0.00),
    "blob": (0.61, 0.00),
    "usual response": (0.00, -1.45),
    "usual colour": (0.00, 0.00),
    "usual recent": (-1.87, 0.00),
    "usual first": (0.00, 0.00),
    "usual gallery": (0.00, -0.44),
    "usual signature": (-0.80, 0.00),
    "usual foreground": (0.00, 0.00),
    "usual blob": (0.00, 0.00),
    "stuck": (0.00, -1.83),
    "surprise": (-0.87, -2.41),
    "spread": (-0.37, 0.00),
    "unseen": (-0.28, 0.00),
    "cover": (0.00, 0.00),
    "outside": (-2.62, -2.00),
    "left": (-0.63, -3.91),
    "rival": (-2.27, -3.87),
    "other": (-1.29, -1.26),
    "background": (-0.02, -7.60),
    "streak": (0.43, 0.00),
    "last": (0.00, 0.00),
    "odds": (0.00, 0.00),
    "doubt": (0.00, 0.00),
    "resumed": (0.00, -1.17),
}
RESUMING, SCORING = np.array(list(WEIGHTS.values())).T
RESUMING = RESUMING[:29]


class Confidence:
    """Running means of the looks, over the frames in which the target was tracked."""

    def __init__(self) -> None:
        self._usual, self._frames = np.array(Looks()), 1
        self.usual = Looks()
        self._memory = np.zeros(29)
        self._doubt = self._resumed = 0.0

    def _evidence(self, looks: Looks, circumstances: Circumstances) -> np.ndarray:
        return np.array([1, *looks, *self.usual, *circumstances])

    def log_odds(self, looks: Looks, circumstances: Circumstances, is_lost: bool) -> float:
        u, c = self.usual, circumstances
        z = 8 * (
            looks.support * (1 - STUCK * c.stuck)
            - RELATIVE * (u.support - 1.2)
            - NEEDED
            + SIGNATURE * min(looks.signature - u.signature + 0.2, 0)
            - BACKGROUND * max(c.background - 0.6, 0)
            - COVER * c.cover
            - OUTSIDE * max(c.outside - 0.3, 0)
            - SURPRISE * (0 if is_lost else c.surprise)
        )
        return min(float(RESUMING @ self._evidence(looks, c)), z + FOUND) if is_lost else z

    def learn(
        self, looks: Looks, circumstances: Circumstances, log_odds: float, trust: float
    ) -> float:
        """Add an accepted place to the means, and return the chance that it is the target."""
        self._frames += 1
        is_found = circumstances.unseen > 0
        rate = 0.5 if is_found and self._frames > 2 else max(MEMORY_RATE, 1 / (self._frames - 1))
        self._memory += rate * (self._evidence(looks, circumstances) - self._memory)
        self._doubt = DOUBT_KEPT * self._doubt + chance(-log_odds - 1) + 0.1 * circumstances.cover
        self._resumed = DOUBT_KEPT * self._resumed + circumstances.unseen * chance(2 - log_odds)
        self.features = np.append(
            self._memory, (min(log_odds, 5), math.log1p(self._doubt), math.log1p(self._resumed))
        )
        self._usual += trust * max(USUAL_RATE, 1 / self._frames) * (looks - self._usual)
        self.usual = Looks(*self._usual.tolist())
        return chance(float(SCORING @ self.features))


def chance(log_odds: float) -> float:
    """Return the probability that has these log odds."""
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
