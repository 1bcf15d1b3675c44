"""The default tracker: it follows shape, knows when it is lost, and finds the target again."""

from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.confidence import Candidate, Confidence
from kcfcli.core.tracking.locator import Locator
from kcfcli.core.tracking.patches import Pixels
from kcfcli.core.tracking.pose import Pose, ramp
from kcfcli.core.tracking.recovery import Recovery
from kcfcli.core.tracking.shape import Shape
from kcfcli.core.tracking.silhouette import Silhouette

# Scores.
LOST_BELOW = 0.45
SURE_ABOVE = 0.52  # Learning reaches its full rate here.
FOUND_NEARBY = 0.6
FOUND_FAR_AWAY = 0.95

FAR_AWAY = 3  # target sizes
BRIEF = 5  # frames; a shorter loss is more likely a blur or a twist than a hidden target

LEARNING_RATE = 0.028  # a frame's weight in the filter and the template
HEAD_START = 5  # The first frame counts as this many, until that rate takes over.
MOMENTUM = 0.5  # share of the velocity by which the search leads the last place
VELOCITY_RATE = 0.3
STEADY_RATE = 0.05  # of the mean size, to which a lost target's box returns


class Adaptive:
    """Follows a target, and learns only from frames in which it is confident."""

    def __init__(self, pixels: Pixels, box: Box) -> None:
        self._pose = Pose.of(box, pixels.width, pixels.height)
        self._locator = Locator(pixels, self._pose)
        self._shape = Shape(pixels, self._pose)
        self._silhouette = Silhouette(pixels, self._pose, self._locator.histograms)
        self._recovery = Recovery(pixels, self._pose, self._locator)
        self._confidence = Confidence()
        self._frames_lost = self._frames_learned = 0
        self._velocity = 0j
        self._steady_size = complex(self._pose.w, self._pose.h)

    def update(self, pixels: Pixels) -> Result:
        """Look near the last place, and over the rest of the frame if the target isn't there."""
        lead = MOMENTUM * self._velocity
        nearby = self._examine(
            pixels, self._pose.at(self._pose.x + lead.real, self._pose.y + lead.imag)
        )
        score = self._confidence.score(nearby)
        if score >= LOST_BELOW + (FOUND_NEARBY - LOST_BELOW) * ramp(self._frames_lost, 0, BRIEF):
            return self._accept(pixels, nearby)
        self._note_loss(pixels)
        if elsewhere := self._find_elsewhere(pixels):
            return self._accept(pixels, elsewhere)
        return Result(nearby.pose.box(), score, "lost")

    def _examine(self, pixels: Pixels, around: Pose) -> Candidate:
        """Return the best place near a pose that is not a known look-alike."""
        seen = self._recovery.first_stranger(self._locator.find(pixels, around), self._pose)
        x, y, strength = seen or (around.x, around.y, 0.0)
        pose = around.at(x, y)
        match = self._shape.match(pixels, pose)
        blob = self._silhouette.find(pixels, pose, self._frames_lost)
        return Candidate(pose, strength, match, blob, self._locator.stillness(pose))

    def _note_loss(self, pixels: Pixels) -> None:
        self._frames_lost += 1
        self._velocity = 0j
        if self._frames_lost == BRIEF:
            # Whatever covered the target has probably distorted its box in the last few frames.
            self._pose.w, self._pose.h = self._steady_size.real, self._steady_size.imag
        if self._frames_lost == 1:
            self._recovery.restart(pixels, self._pose)

    def _find_elsewhere(self, pixels: Pixels) -> Candidate | None:
        usual = self._confidence.usual_strength
        guess = self._recovery.search(pixels, self._pose, usual, self._frames_lost)
        if guess is None:
            return None
        candidate = self._examine(pixels, guess)
        distance = ramp(self._pose.sizes_to(candidate.pose.x, candidate.pose.y), 0, FAR_AWAY)
        needed = FOUND_NEARBY + (FOUND_FAR_AWAY - FOUND_NEARBY) * distance
        return candidate if self._confidence.score(candidate) >= needed else None

    def _accept(self, pixels: Pixels, candidate: Candidate) -> Result:
        """Move to the candidate last examined, and learn from it."""
        pose, score = candidate.pose, self._confidence.score(candidate)
        if not self._frames_lost:
            step = complex(pose.x - self._pose.x, pose.y - self._pose.y)
            self._velocity += VELOCITY_RATE * (step - self._velocity)
        self._pose, self._frames_lost = pose, 0
        self._frames_learned += 1
        trust = ramp(score, LOST_BELOW, SURE_ABOVE) * (1 - candidate.stuck)
        rate = trust * max(LEARNING_RATE, 1 / (HEAD_START + self._frames_learned))
        self._shape.follow(pose, candidate.match, rate)
        self._silhouette.follow(pose, candidate.blob, self._confidence.rigidity(candidate))
        self._locator.learn(pose, rate, trust)
        self._confidence.learn(candidate)
        self._steady_size += STEADY_RATE * score * (complex(pose.w, pose.h) - self._steady_size)
        self._recovery.watch(pixels, pose, self._confidence.usual_strength)
        return Result(pose.box(), score, "tracked")
