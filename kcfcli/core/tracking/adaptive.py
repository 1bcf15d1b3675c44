"""The default tracker: it follows shape, knows when it is lost, and finds the target again."""

import math
from typing import NamedTuple

from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.locator import Locator, Sighting
from kcfcli.core.tracking.patches import Pixels
from kcfcli.core.tracking.pose import Pose, clamp
from kcfcli.core.tracking.rivals import Rivals
from kcfcli.core.tracking.shape import Match, Shape
from kcfcli.core.tracking.silhouette import Blob, Silhouette
from kcfcli.core.tracking.sweep import Sweep

FILTER_RATE = 0.025
SHAPE_RATE = 0.022
USUAL_RATE = 0.025
HEAD_START = 5  # The first frame counts as this many, until the rates above take over.
LEAST_USUAL = 0.8

# Scores.
LOST_BELOW = 0.45
FOUND_NEARBY = 0.1
FOUND_ELSEWHERE = 0.2
SURE = 0.1
PROMISING = 0.7  # of the usual strength

SCANS_WHILE_LOST = 2
RIVAL_SCAN_EVERY = 8  # frames
W_NOW, W_FIRST = 0.5, 0.3
MOMENTUM = 0.5
FOLLOW = 0.08
W_BLOB = 0.5
VELOCITY_RATE = 0.3
FORGIVE = 0.0
PULL, PULL_BELOW = 1.5, 0.5
RELATIVE = 0.7
COAST = 0.3
FAR = 4.0
BLOB_LEARN = 0.0


class Candidate(NamedTuple):
    """A place where the target may be, and the evidence for it."""

    pose: Pose
    sighting: Sighting
    match: Match
    blob: Blob

    @property
    def evidence(self) -> float:
        return (
            self.sighting.strength
            + W_NOW * self.match.recent
            + W_FIRST * self.match.first
            + W_BLOB * self.blob.weight
        )


class Adaptive:
    """Follows a target, and learns only from frames in which it is confident."""

    def __init__(self, pixels: Pixels, box: Box) -> None:
        self._pose = Pose.of(box, pixels.width, pixels.height)
        self._locator = Locator(pixels, self._pose)
        self._shape = Shape(pixels, self._pose, self._locator.histograms)
        self._rivals = Rivals()
        self._silhouette = Silhouette(pixels, self._pose, self._locator.histograms)
        self._start_sweep(pixels)
        self._lost = False
        self._frames_learned = 0
        self._usual_evidence, self._usual_strength = 1.0, 0.5
        self._velocity = 0j

    def update(self, pixels: Pixels) -> Result:
        """Look near the last place, and over the rest of the frame if the target isn't there."""
        v = MOMENTUM * self._velocity
        nearby = self._examine(pixels, self._pose.at(self._pose.x + v.real, self._pose.y + v.imag))
        if self._score(nearby) >= LOST_BELOW + FOUND_NEARBY * self._lost:
            self._velocity += VELOCITY_RATE * (
                complex(nearby.pose.x - self._pose.x, nearby.pose.y - self._pose.y)
                * (not self._lost)
                - self._velocity
            )
            return self._accept(pixels, nearby)
        self._velocity *= COAST
        self._pose = self._pose.at(
            self._pose.x + self._velocity.real, self._pose.y + self._velocity.imag
        )
        if not self._lost:
            self._lost = True
            self._start_sweep(pixels)
        elsewhere = self._search_frame(pixels)
        if elsewhere and self._score(
            elsewhere
        ) >= LOST_BELOW + FOUND_NEARBY + FOUND_ELSEWHERE * min(
            math.hypot(elsewhere.pose.x - self._pose.x, elsewhere.pose.y - self._pose.y)
            / math.sqrt(self._pose.w * self._pose.h)
            / FAR,
            1,
        ):
            self._velocity = 0j
            return self._accept(pixels, elsewhere)
        self._usual_evidence *= 1 - FORGIVE
        if self._score(nearby) > LOST_BELOW - FOLLOW:
            self._pose = nearby.pose
        return Result(nearby.pose.box(), self._score(nearby), "lost")

    def _score(self, candidate: Candidate) -> float:
        return clamp(
            candidate.evidence / max(self._usual_evidence, LEAST_USUAL) ** RELATIVE, 0.0, 1.0
        )

    def _is_rival(self, sighting: Sighting) -> bool:
        return self._rivals.explain(sighting, self._pose)

    def _examine(self, pixels: Pixels, around: Pose) -> Candidate:
        sighting = self._locator.find(pixels, around, self._is_rival)
        pose = around.at(sighting.x, sighting.y)
        return Candidate(
            pose, sighting, self._shape.match(pixels, pose), self._silhouette.find(pixels, pose)
        )

    def _accept(self, pixels: Pixels, candidate: Candidate) -> Result:
        """Move to the candidate last examined, and learn from it."""
        score = self._score(candidate)
        self._pose, self._lost = candidate.pose, False
        self._frames_learned += 1
        early = 1 / (HEAD_START + self._frames_learned)
        trust = clamp((score - LOST_BELOW) / SURE, 0, 1)
        self._shape.follow(self._pose, candidate.match, trust * max(SHAPE_RATE, early))
        self._silhouette.follow(
            self._pose, candidate.blob, PULL * clamp(1 - candidate.match.recent / PULL_BELOW, 0, 1)
        )
        self._locator.learn(self._pose, trust * max(FILTER_RATE, early), trust)
        rate = max(USUAL_RATE, 1 / (1 + self._frames_learned))
        self._usual_evidence += rate * (candidate.evidence - self._usual_evidence)
        self._usual_strength += rate * (candidate.sighting.strength - self._usual_strength)
        self._rivals.forget(self._pose)
        if self._frames_learned % RIVAL_SCAN_EVERY == 0:
            self._note_rival(pixels)
        return Result(self._pose.box(), score, "tracked")

    def _start_sweep(self, pixels: Pixels) -> None:
        self._sweep = Sweep(pixels, self._locator.reach(self._pose))

    def _search_frame(self, pixels: Pixels) -> Candidate | None:
        guesses = self._sweep.next(pixels, self._pose, self._locator.histograms, SCANS_WHILE_LOST)
        sightings = [
            (self._locator.scan(pixels, guess, self._is_rival), guess) for guess in guesses
        ]
        best, guess = max(sightings, key=lambda pair: pair[0].strength)
        if best.strength < PROMISING * self._usual_strength:
            return None
        return self._examine(pixels, guess.at(best.x, best.y))

    def _note_rival(self, pixels: Pixels) -> None:
        pose = self._pose
        (guess,) = self._sweep.next(pixels, pose, self._locator.histograms, 1)
        sighting = self._locator.scan(
            pixels, pose.at(guess.x, guess.y), lambda seen: pose.is_near(seen.x, seen.y)
        )
        if sighting.strength > PROMISING * self._usual_strength:
            self._rivals.add(sighting, pose)
