"""Weigh the evidence that a place holds the target, against what is usual for that target."""

from typing import NamedTuple

from kcfcli.core.tracking.pose import Pose, clamp, ramp
from kcfcli.core.tracking.shape import Match
from kcfcli.core.tracking.silhouette import Blob

# Weights in the evidence, where the locator's strength has 1.
RECENT_WEIGHT = 0.35
FIRST_WEIGHT = 0.5
BLOB_WEIGHT = 0.5

USUAL_RATE = 0.025
LEAST_USUAL = 0.8  # so that a tracker which has long been unsure doesn't become sure of anything
RELATIVE = 0.4  # At 1 a score would be wholly relative to the usual evidence, and at 0 absolute.
USUAL_SHARE = 0.6  # of the usual match in rigidity, so that a passing cover isn't taken for a twist

# The excess of stillness over the likeness to the first view at which a box may be, and surely is,
# stuck on the background, and the share of the evidence that this takes away.
STUCK = (0.15, 0.4)
STUCK_DISCOUNT = 0.35
VIEW_ALLOWANCE = 0.1  # A view is finer than the window, so noise changes it more.


class Candidate(NamedTuple):
    """A place where the target may be, and what each model says of it."""

    pose: Pose
    strength: float
    match: Match
    blob: Blob
    stillness: float

    @property
    def evidence(self) -> float:
        """About 2 for an unchanged target, and 0.2 for background."""
        templates = RECENT_WEIGHT * self.match.recent + FIRST_WEIGHT * self.match.first
        support = self.strength + templates + BLOB_WEIGHT * self.blob.weight
        return support * (1 - STUCK_DISCOUNT * self.stuck)

    @property
    def stuck(self) -> float:
        """How much, from 0 to 1, this seems a piece of background that the box has caught on.

        Such a place is still, like all around it, and unlike the target as first seen. Learning
        it would soon make it the best match of all.
        """
        still = min(self.stillness, self.match.earlier + VIEW_ALLOWANCE)
        return ramp(still - self.match.first, *STUCK)


class Confidence:
    """Running means over the frames in which the target was tracked.

    Attributes:
        usual_strength: The mean of the locator's strength.
    """

    def __init__(self) -> None:
        # Typical values, which count as one frame.
        self._usual_evidence, self._usual_match, self.usual_strength = 1.0, 0.4, 0.5
        self._frames = 1

    def score(self, candidate: Candidate) -> float:
        """Return a candidate's evidence on a scale from 0 to 1 that suits any target."""
        return clamp(
            candidate.evidence / max(self._usual_evidence, LEAST_USUAL) ** RELATIVE, 0.0, 1.0
        )

    def rigidity(self, candidate: Candidate) -> float:
        """Return how well a template fits this target, now and as a rule, up to 1."""
        return USUAL_SHARE * self._usual_match + (1 - USUAL_SHARE) * candidate.match.recent

    def learn(self, candidate: Candidate) -> None:
        """Add an accepted candidate to the means, unless it is probably background."""
        if candidate.stuck >= 0.5:
            return
        self._frames += 1
        rate = max(USUAL_RATE, 1 / self._frames)
        self._usual_evidence += rate * (candidate.evidence - self._usual_evidence)
        self._usual_match += rate * (candidate.match.recent - self._usual_match)
        self.usual_strength += rate * (candidate.strength - self.usual_strength)
