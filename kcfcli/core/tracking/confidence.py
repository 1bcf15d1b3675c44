"""Weigh the evidence that a place holds the target, against what is usual for that target.

There are three questions, each answered in log odds: whether a target that was seen a frame ago is
still there, whether a lost one has been found, and whether the box is on the right object at all.
"""

import math
from typing import NamedTuple

import numpy as np

FOUND_ABOVE = 1.4  # log odds; a target that is followed is kept above 0
USUAL_RATE = 0.025
MEMORY_RATE = 0.1  # of the evidence for the score
EARLY = 40  # frames after a mark, which show how the target really looks
RISK_KEPT = 0.998  # from frame to frame


class Looks(NamedTuple):
    """How much a place looks like the target, by each model. The defaults are typical values.

    Attributes:
        response: The correlation filter's.
        colour: How much better the colours in the box suit the target than those around it.
        recent, first, gallery: The cosine with the running template, the given view, and the
            nearest of the views kept.
        signature: The closeness to the long-term colour stripes.
        blob: How well a blob of the target's colours marks the place.
    """

    response: float = 0.45
    colour: float = 0.35
    recent: float = 0.55
    first: float = 0.5
    gallery: float = 0.55
    signature: float = 1.5
    blob: float = 0.2

    @property
    def strength(self) -> float:
        """About what a `Sighting` of this place would have."""
        return self.response + 0.5 * self.colour

    @property
    def support(self) -> float:
        """About 2 for an unchanged target, and 0.2 for background."""
        templates = 0.35 * self.recent + 0.25 * (self.first + self.gallery)
        return self.response + 0.6 * self.colour + templates + 0.5 * self.blob


class Circumstances(NamedTuple):
    """What else bears on whether a place holds the target. All but `streak` speak against it.

    Attributes:
        stuck: How much it seems a piece of the scene: still, and unlike the given view.
        background: How much of it a still camera's background explains.
        surprise, spread, unseen: The logarithms of its distance from the expected place, of how
            uncertain that place is, and of the frames since the target was seen.
        cover, outside: The shares of the box behind other targets, and outside the frame.
        absence: How far the target is expected to have left the picture.
        crowding: That times the logarithm of the number of targets, since in a crowd a newcomer
            is more likely a stranger than a target that returns.
        rival: How much stronger the strongest look-alike ever seen was.
        other: How much closer its colours are to another target's.
        streak: The logarithm of the frames for which it has been the best guess.
    """

    stuck: float
    background: float
    surprise: float
    spread: float
    unseen: float
    cover: float
    outside: float
    absence: float
    crowding: float
    rival: float
    other: float
    streak: float


# Two logistic regressions, fitted on public sequences with each weight held to its natural sign:
# for finding a lost target, and for the score.
WEIGHTS = {
    "constant": (0.43, 1.48),
    "response": (2.71, 0.48),
    "colour": (0.48, 0.00),
    "recent": (4.49, 0.00),
    "first": (0.38, 1.16),
    "gallery": (1.13, 0.00),
    "signature": (0.64, 1.03),
    "blob": (0.31, 0.00),
    "usual response": (0.00, 0.00),
    "usual colour": (0.00, 0.00),
    "usual recent": (-1.66, 0.00),
    "usual first": (0.00, -1.16),
    "usual gallery": (0.00, 0.00),
    "usual signature": (-0.59, -0.08),
    "usual blob": (0.00, 0.00),
    "stuck": (0.00, -0.01),
    "background": (-0.01, -0.39),
    "surprise": (-1.09, -2.17),
    "spread": (-0.33, 0.00),
    "unseen": (-0.35, 0.00),
    "cover": (0.00, 0.00),
    "outside": (-2.55, 0.00),
    "absence": (-0.46, -2.08),
    "crowding": (-1.60, -5.17),
    "rival": (-2.26, -2.90),
    "other": (-0.86, -0.18),
    "streak": (0.27, 0.00),
    "risk": (0.00, -0.95),
}
RESUMING, SCORING = np.array(list(WEIGHTS.values())).T

# Whether a target is still there: its support, less these, in log odds. They are set by trial.
ODDS_A_SUPPORT = 8
NEEDED, NEEDED_SHARE = 0.23, 0.2  # in any case, and of the usual support
STUCK_SHARE = 0.35  # of the support, if the box is stuck
NEW_COLOURS_AMONG_OTHERS, NEW_COLOURS_ALONE = 0.4, 0.2
BACKGROUND, COVER, OUTSIDE, SURPRISE = 1.5, 0.15, 1.0, 0.04


class Confidence:
    """One target's running evidence.

    Attributes:
        usual: The mean looks of late, over the frames in which it was trusted.
    """

    def __init__(self) -> None:
        self.usual = self._early = Looks()
        self._memory = np.zeros(len(WEIGHTS))
        self._frames, self._risk = 1, 0.0

    def log_odds(self, looks: Looks, circumstances: Circumstances, is_new: bool) -> float:
        """Return the log odds that the target is still at a place or, if that is new, is found."""
        margin = self._margin(looks, circumstances)
        if not is_new:
            return ODDS_A_SUPPORT * (margin - SURPRISE * circumstances.surprise)
        found = float(RESUMING @ (1, *looks, *self.usual, *circumstances, 0))
        return min(found, ODDS_A_SUPPORT * margin)

    def learn(
        self,
        looks: Looks,
        circumstances: Circumstances,
        log_odds: float,
        trust: float,
        is_new: bool,
    ) -> float:
        """Take note of an accepted place, and return the chance that it is the target's."""
        self._risk *= RISK_KEPT
        if is_new:  # The longer the loss and the farther the leap, the likelier a stranger.
            self._risk += (circumstances.unseen + 2 * circumstances.surprise) * chance(2 - log_odds)
        if self._frames < EARLY and self._risk < 1:
            self._early = self.usual
        evidence = np.array((1, *looks, *self._early, *circumstances, 0))
        self._memory += max(0.5 if is_new else MEMORY_RATE, 1 / self._frames) * (
            evidence - self._memory
        )
        self._memory[-1] = math.log1p(self._risk)
        self._frames += 1
        rate = trust * max(USUAL_RATE, 1 / self._frames)
        self.usual = Looks(
            *(old + rate * (new - old) for old, new in zip(self.usual, looks, strict=True))
        )
        return chance(float(SCORING @ self._memory))

    def distrust(self) -> None:
        """Take note that the box has been on another target."""
        self._risk += 2

    def _margin(self, looks: Looks, circumstances: Circumstances) -> float:
        """Return by how much the support exceeds what is needed. New colours betray a cover."""
        is_alone = circumstances.other <= -0.5
        new_colours = max(self.usual.signature - looks.signature - 0.2, 0)
        return (
            looks.support * (1 - STUCK_SHARE * circumstances.stuck)
            - (NEEDED + NEEDED_SHARE * self.usual.support)
            - (NEW_COLOURS_ALONE if is_alone else NEW_COLOURS_AMONG_OTHERS) * new_colours
            - BACKGROUND * max(circumstances.background - 0.6, 0)
            - COVER * circumstances.cover
            - OUTSIDE * max(circumstances.outside - 0.3, 0)
        )


def chance(log_odds: float) -> float:
    """Return the probability that has these log odds."""
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
