"""The default tracker of one target: it follows shape, knows when it is lost, and searches."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kcfcli.core.tracking import outline
from kcfcli.core.tracking.appearance import Appearance
from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.closeup import Closeup, Sight
from kcfcli.core.tracking.confidence import Circumstances, Confidence, Looks, chance
from kcfcli.core.tracking.locator import Locator, Sighting
from kcfcli.core.tracking.motion import Motion
from kcfcli.core.tracking.pose import Pose, clamp, ramp
from kcfcli.core.tracking.recovery import Recovery
from kcfcli.core.tracking.scene import Scene
from kcfcli.core.tracking.shape import Match, Shape
from kcfcli.core.tracking.silhouette import Blob, Silhouette

LOST_BELOW = 0.0
SURE_MARGIN = 1.2
FOUND_ABOVE = 1.1
WORTH_FOLLOWING = -1.5
GUESS_PULL = 0.3
PATIENCE = 0.3
SIZE_TRUST = 0.7
EDGE = 0.3
BRIEF = 5  # frames; a shorter loss is more likely a blur or a twist than a hidden target

LEARNING_RATE = 0.028  # a frame's weight in the filter and the template
COLOUR_RATE = 0.05
HEAD_START = 5  # The first frame counts as this many, until that rate takes over.
STEADY_RATE = 0.05  # of the mean size, to which a lost target's box returns
OUTLINE_PULL = 0.12
BIAS = 0.5
STUCK = (0.15, 0.4)
VIEW_ALLOWANCE = 0.1  # A view is finer than the window, so noise changes it more.
USUAL_SHARE = 0.6
OUT_RATE, OUT_GAIN = 0.2, 0.5
LEAST_SPREAD = 0.2
COVERED = 0.55
RIVAL = 9
MEAN_RATE = 0.15
MOVING = (0.01, 0.04)
TOUCH, OTHER_LEARN = 0.15, 0.0
VEL_TRUST = 0.3


class Neighbours(NamedTuple):
    """The other targets, as one target sees them: the boxes not to look at, and all signatures."""

    boxes: Sequence[Box]
    signatures: np.ndarray
    own: int
    all: Sequence[Box]


class Candidate(NamedTuple):
    """A place where the target may be, and what each model says of it."""

    pose: Pose
    match: Match
    sight: Sight
    blob: Blob
    looks: Looks
    circumstances: Circumstances
    log_odds: float
    rival: Pose | None = None


class Adaptive:
    """Follows a target, and learns only from frames in which it is confident."""

    def __init__(self, scene: Scene, box: Box, earlier: "Adaptive | None" = None) -> None:
        pixels, others = scene.pixels, ()
        self.pose = pose = Pose.of(box, pixels.width, pixels.height)
        scene.introduce(box)
        self._closeup = Closeup(scene, pose.bounds(), others)
        histograms = self._closeup.histograms
        self._locator = Locator(scene, pose, others, histograms)
        self._shape = Shape(pixels, pose)
        self._silhouette = Silhouette(pixels, pose, histograms)
        self._recovery = Recovery(scene, pose, self._locator, histograms)
        sight = self._closeup.examine(scene, pose.bounds(), others)
        self.appearance = Appearance(self._shape.first, sight.signature)
        self._bias = BIAS * outline.offsets(sight.odds)
        self._confidence, self.motion = Confidence(), Motion(pose.point, pose.size)
        self._frames_learned = self._streak = 0
        self._steady_size = complex(pose.w, pose.h)
        self._guess: Pose | None = None
        self._last, self.clarity, self._offsets = 1.0, 0.0, np.zeros(4)
        self.frames_lost = self.clean = 0
        self._lately = sight.signature
        if earlier and not earlier.frames_lost and earlier.pose.box().overlap(box) > 0.4:
            self.motion = earlier.motion
            self.motion.shift(pose.point)

    def predict(self, scene: Scene) -> Box:
        """Go on to the scene's new frame, and return the box expected there."""
        self.motion.predict(scene.motion, self.pose.size)
        if self._guess:
            point = self._guess.point + scene.motion.shift_at(self._guess.point)
            self._guess.move(point.real, point.imag)
        _, _, w, h = self.pose.bounds()
        self.expected = Box.around(self.motion.point.real, self.motion.point.imag, w, h)
        return self.expected

    def propose(self, scene: Scene, neighbours: Neighbours) -> Candidate | None:
        """Look near the expected place, and elsewhere if the target isn't there."""
        lost = self.frames_lost
        if lost > 10 and not self._guess and lost % min(lost // 10 + 1, 4):
            return None
        expected = self.pose.at(self.motion.point.real, self.motion.point.imag)
        best = self._examine(scene, self._guess or expected, neighbours, self._streak)
        if best.log_odds >= (FOUND_ABOVE if lost else LOST_BELOW):
            return best
        if not lost:
            self._recovery.restart(scene, self.pose)
        usual = self._confidence.usual
        guess = self._recovery.search(
            scene, expected, neighbours.boxes, usual.response + usual.colour / 2
        )
        if guess is None or best.pose.sizes_to(guess.x, guess.y) < 0.2:
            return best
        other = self._examine(scene, guess, neighbours, 0, True)
        if other.log_odds > min(best.log_odds - PATIENCE * self._streak, FOUND_ABOVE):
            self._streak = 0
            return other
        return best

    def resembles(self, other: "Adaptive") -> float:
        """Return how much what another tracker has lately followed looks like this one's target."""
        lately = other._lately
        return _closeness(lately @ self.appearance.signature / math.sqrt(lately @ lately))

    def trade(self, other: "Adaptive") -> None:
        """Change places with another tracker."""
        for name in ("pose", "motion", "frames_lost", "_steady_size", "_offsets", "clarity"):
            mine, theirs = getattr(self, name), getattr(other, name)
            setattr(self, name, theirs)
            setattr(other, name, mine)
        self._guess = other._guess = None
        self.clean = other.clean = 0

    def is_convinced(self, candidate: Candidate) -> bool:
        return candidate.log_odds >= (FOUND_ABOVE if self.frames_lost else LOST_BELOW)

    def _examine(
        self, scene: Scene, around: Pose, neighbours: Neighbours, streak: int, afar: bool = False
    ) -> Candidate:
        """Return the best place near a pose that is not a known look-alike."""
        motion, others = self.motion, neighbours.boxes
        spread = 0.3 * around.size if afar or self._guess else motion.spread
        sightings = self._locator.find(scene, around, others, spread + LEAST_SPREAD * around.size)
        seen = self._recovery.first_stranger(sightings, self.pose) or Sighting(
            around.x, around.y, 0, 0
        )
        second = next(sightings, None) if RIVAL < 9 else None
        rival = (
            around.at(second.x, second.y)
            if second and second.strength > RIVAL * seen.strength
            else None
        )
        pose = around.at(seen.x, seen.y)
        box, frame = pose.bounds(), Box(0, 0, pose.frame_width, pose.frame_height)
        match = self._shape.match(scene.pixels, pose)
        sight = self._closeup.examine(
            scene, box, others, 1.0 if afar or self.frames_lost else MEAN_RATE
        )
        blob = self._silhouette.find(scene.pixels, pose, self.frames_lost)
        first, gallery = self.appearance.likeness(match.view)
        own = _closeness(sight.signature @ self.appearance.signature)
        looks = Looks(
            seen.response,
            sight.colour,
            match.recent,
            first,
            gallery,
            own,
            sight.foreground,
            blob.weight,
        )
        still = min(self._locator.stillness(pose), match.earlier + VIEW_ALLOWANCE)
        cosines = neighbours.signatures @ sight.signature
        cosines[neighbours.own] = 0
        other = _closeness(cosines.max())
        circumstances = Circumstances(
            stuck=ramp(still - first, *STUCK)
            * ramp(motion.speed / pose.size, MOVING[1], MOVING[0]),
            surprise=min(motion.surprise(pose.point), 2),
            spread=math.log(min(motion.spread / pose.size, 5)),
            unseen=math.log(min(motion.unseen, 100)),
            cover=min(sum(box.share_in(each) for each in others), 1),
            outside=1 - box.share_in(frame),
            left=1 - self.expected.share_in(frame),
            rival=clamp(self._recovery.rivals.strongest - seen.strength, -0.3, 0.3),
            other=clamp(other - own, -0.5, 0.5),
            background=max(-sight.foreground, 0),
            streak=math.log1p(min(streak, 10)),
            last=self._last if streak or not (afar or self.frames_lost) else 0,
        )
        self.examined = pose
        log_odds = self._confidence.log_odds(looks, circumstances, afar or bool(self.frames_lost))
        return Candidate(pose, match, sight, blob, looks, circumstances, log_odds, rival)

    def miss(self, candidate: Candidate | None) -> Result:
        """Take note that the target was not found. A fair candidate is looked at again."""
        self.frames_lost += 1
        self.clarity, self.clean = -1.0, 0
        self.appearance.doubt()
        if self.frames_lost == BRIEF:
            # Whatever covered the target has probably distorted its box in the last few frames.
            self.pose.w, self.pose.h = self._steady_size.real, self._steady_size.imag
        self._last = chance(candidate.log_odds) if candidate else 0.0
        if (
            candidate
            and candidate.log_odds > WORTH_FOLLOWING
            and candidate.circumstances.cover < 0.5
        ):
            self._guess, self._streak = candidate.pose, self._streak + 1
            if self.frames_lost > BRIEF:
                self._guess.pull(
                    _moved(self._guess.bounds(), outline.offsets(candidate.sight.odds)), GUESS_PULL
                )
        else:
            self._guess, self._streak = None, 0
        pose = self._guess or self.pose.at(self.motion.point.real, self.motion.point.imag)
        return Result(pose.box(), min(self._last, 0.49), "lost")

    def accept(self, scene: Scene, candidate: Candidate, neighbours: Neighbours) -> Result:
        """Move to the candidate last examined, and learn from it."""
        pose, match, sight, blob, looks, circumstances, log_odds, _ = candidate
        self._last = chance(log_odds)
        usual = self._confidence.usual
        clear = ramp(circumstances.cover, COVERED, 0.05) * ramp(circumstances.outside, EDGE, 0.05)
        trust = (
            ramp(log_odds, LOST_BELOW, LOST_BELOW + SURE_MARGIN) * (1 - circumstances.stuck) * clear
        )
        touch = max((pose.bounds().share_in(box) for box in neighbours.all), default=0)
        self.clarity = 0.0 if self.frames_lost else self.clarity
        self.clarity += 0.4 * (looks.recent / max(usual.recent, 0.1) - 1 - self.clarity)
        self.pose, self.frames_lost, self._guess, self._streak = pose, 0, None, 0
        self._frames_learned += 1
        rate = trust * max(LEARNING_RATE, 1 / (HEAD_START + self._frames_learned))
        clear *= 1 - SIZE_TRUST * (1 - trust)
        offsets = clear * (outline.offsets(sight.odds) - self._bias)
        size = pose.w, pose.h
        self._shape.follow(pose, match, rate)
        pose.w, pose.h = size[0] + clear * (pose.w - size[0]), size[1] + clear * (pose.h - size[1])
        pose.pull(_moved(pose.bounds(), offsets), OUTLINE_PULL)
        self._offsets += OUT_RATE * (offsets - self._offsets)
        rigidity = USUAL_SHARE * usual.recent + (1 - USUAL_SHARE) * match.recent
        self._silhouette.follow(pose, blob._replace(weight=blob.weight * clear), rigidity)
        self._locator.learn(pose, rate)
        self._closeup.learn(trust * COLOUR_RATE)
        score = self._confidence.learn(looks, circumstances, log_odds, trust)
        self.motion.correct(pose.point, VEL_TRUST + (1 - VEL_TRUST) * clear)
        self.clean = self.clean + 1 if clear > 0.7 and not (touch > TOUCH) else 0
        self._lately = self._lately + (sight.signature - self._lately) * max(
            0.2, 1 / max(self.clean, 1)
        )
        if trust > 0.8 and self.clean and circumstances.other < OTHER_LEARN:
            self.appearance.learn(match.view, sight.signature)
        self._steady_size += STEADY_RATE * trust * (complex(pose.w, pose.h) - self._steady_size)
        self._recovery.watch(scene, pose, neighbours.boxes, usual.response + usual.colour / 2)
        shown = pose.at(pose.x, pose.y)
        shown.pull(_moved(pose.bounds(), self._offsets), OUT_GAIN)
        return Result(shown.box(), score, "tracked")


def _closeness(cosine: float) -> float:
    """Spread out the cosines near 1, which nearly all are."""
    return -0.5 * math.log(1.005 - min(cosine, 1))


def _moved(box: Box, offsets: np.ndarray) -> Box:
    """Return a box whose left, right, top and bottom are moved outward by shares of its sides."""
    left, right, top, bottom = offsets.tolist()
    x, y, w, h = box
    return Box(
        x - left * w, y - top * h, w * max(1 + left + right, 0.2), h * max(1 + top + bottom, 0.2)
    )
