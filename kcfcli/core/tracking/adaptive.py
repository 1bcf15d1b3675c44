"""The default tracker of one target: it knows when it is lost, and searches until it is sure."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from kcfcli.core.tracking import outline
from kcfcli.core.tracking.appearance import Appearance
from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.confidence import FOUND_ABOVE, Circumstances, Confidence, chance
from kcfcli.core.tracking.locator import Sighting
from kcfcli.core.tracking.models import Models, Observation
from kcfcli.core.tracking.motion import Motion
from kcfcli.core.tracking.pose import Pose, clamp, ramp
from kcfcli.core.tracking.recovery import Recovery
from kcfcli.core.tracking.scene import Scene
from kcfcli.core.tracking.signature import closeness

# Log odds.
SURE_ABOVE = 1.2  # Learning reaches its full rate here.
WORTH_FOLLOWING = -1.5  # Such a guess is looked at again in the next frame,
PATIENCE = 0.3  # but loses this much to a fresh one for each frame in which it has not convinced.

BRIEF = 5  # frames; a shorter loss is more likely a blur or a twist than a hidden target
LONG = 20  # frames; after a longer loss a target is a newcomer
SETTLED = 10  # frames after which it no longer is
SLOWEST_SEARCH = 4  # frames between looks; one more for each 10 that it has been lost

LEAST_SPREAD, GUESS_SPREAD = 0.2, 0.3  # target sizes
GUESS_PULL = 0.3  # share of the way to its outline that a guess goes in a frame
STEADY_RATE = 0.05  # of the mean size, to which a lost target's box returns
COVERED, CUT_OFF = 0.55, 0.3  # shares of a box behind others and outside, at which learning stops
TOUCHED = 0.15  # share within another box, at which the colours may be the other's
STUCK = (0.15, 0.4)  # the excess of stillness over the likeness to the first view
MOVING = (0.01, 0.04)  # sizes a frame against the scene, at which a box can't be stuck on it
LOOK_ALIKE, MOVING_LOOK_ALIKE = 0.5, 0.3  # shares of the target's strength


class Neighbours(NamedTuple):
    """The other targets, as one target sees them.

    Attributes:
        boxes: Of those in view and within reach.
        covering: Those of the boxes that are not behind this target.
        signatures: Of all targets, of which this one's is row `own`.
    """

    boxes: Sequence[Box]
    covering: Sequence[Box]
    signatures: np.ndarray
    own: int


class Candidate(NamedTuple):
    """A place where the target may be.

    Attributes:
        is_new: Whether it would be found here, and not just followed here.
        is_alone: Whether it is clear of the other targets' boxes.
        look_alike: Another place in the same window that resembles the target.
    """

    seen: Observation
    circumstances: Circumstances
    log_odds: float
    is_new: bool
    is_alone: bool
    look_alike: Pose | None

    @property
    def is_convincing(self) -> bool:
        """Whether the target should be taken to be here, unless another has a better claim."""
        if self.is_new:
            return self.log_odds >= FOUND_ABOVE and self.circumstances.cover < 0.5
        return self.log_odds >= 0


class Adaptive:
    """Follows a target. In each frame call `predict`, `propose`, and then `accept` or `miss`.

    Attributes:
        pose: Where the target was last seen.
        expected: Where it is expected in the present frame.
        clarity: How much better than usual it matches its template. One in front does so best.
    """

    # The large attributes, which only `propose` and `accept` use.
    MODELS = ("_models", "_recovery", "_confidence")

    def __init__(self, scene: Scene, box: Box, earlier: Self | None = None) -> None:
        """Start at a box, with the velocity of an `earlier` tracker if that was about right."""
        self.pose = pose = Pose.of(box, scene.pixels.width, scene.pixels.height)
        self._models = models = Models(scene, pose)
        self.appearance = Appearance(models.first_signature)
        self._recovery = Recovery(scene, pose, models.locator, models.histograms)
        self._confidence, self._motion = Confidence(), Motion(pose.point, pose.size)
        if earlier and not earlier.frames_lost and earlier.pose.box().overlap(box) > 0.4:
            self._motion = earlier._motion
            self._motion.shift(pose.point)
        self.expected, self.clarity = box, 0.0
        self.frames_lost: int = 0
        self._streak = self._sure_frames = 0
        self._frames_known, self._is_ousted, self._was_traded = SETTLED, False, False
        self._steady_size = complex(pose.w, pose.h)
        self._guess: Pose | None = None

    @property
    def is_newcomer(self) -> bool:
        """Whether it has only just been found after a long loss or far away, and may be wrong."""
        return self._frames_known < SETTLED

    @property
    def absence(self) -> float:
        """How far, from 0 to 1, the target is expected to be out of the picture."""
        return 1.0 if self._is_ousted else self.pose.share_outside(self.expected)

    @property
    def is_looking(self) -> bool:
        """Whether to `propose` in this frame. The longer it has been lost, the less often."""
        lost = self.frames_lost
        return bool(self._guess) or lost % min(lost // 10 + 1, SLOWEST_SEARCH) == 0

    def predict(self, scene: Scene) -> None:
        """Go on to the scene's new frame."""
        self._motion.predict(scene.motion, self.pose.size)
        if self._guess:
            point = self._guess.point + scene.motion.shift_at(self._guess.point)
            self._guess.move(point.real, point.imag)
        point, (_, _, w, h) = self._motion.point, self.pose.bounds()
        self.expected = Box.around(point.real, point.imag, w, h)

    def propose(self, scene: Scene, neighbours: Neighbours) -> Candidate:
        """Look near the expected place, and elsewhere if the target isn't there."""
        lost = self.frames_lost
        expected = self.pose.at(*self.expected.centre)
        near = self._examine(scene, self._guess or expected, neighbours, self._streak, lost)
        if near.is_convincing:
            return near
        if lost <= 1:
            self._recovery.restart(scene, self.pose)
        guess = self._recovery.search(
            scene, expected, neighbours.covering, self._confidence.usual.strength
        )
        if guess is None or near.seen.pose.sizes_to(guess.x, guess.y) < 0.2:
            return near
        far = self._examine(scene, guess, neighbours, None, lost + 1)
        if far.is_convincing or far.log_odds > near.log_odds - PATIENCE * self._streak:
            self._streak = 0
            return far
        return near

    def accept(self, scene: Scene, candidate: Candidate) -> Result:
        """Move to the candidate last examined, and learn from it as far as it is in plain view."""
        seen, circumstances, log_odds, is_new, is_alone, _ = candidate
        pose, usual = seen.pose, self._confidence.usual
        plain = ramp(circumstances.cover, COVERED, 0.05) * ramp(
            circumstances.outside, CUT_OFF, 0.05
        )
        trust = plain * ramp(log_odds, 0, SURE_ABOVE) * (1 - circumstances.stuck)
        freedom = plain * (0.3 + 0.7 * trust)
        is_surprise = self.frames_lost >= LONG or (is_new and circumstances.surprise > 1)
        self._frames_known = 0 if is_surprise else self._frames_known + 1
        self.clarity = 0.0 if is_new else self.clarity
        self.clarity += 0.4 * (seen.looks.recent / max(usual.recent, 0.1) - 1 - self.clarity)
        self.pose, self.frames_lost = pose, 0
        self._guess, self._streak, self._is_ousted = None, 0, False

        box = self._models.follow(seen, usual, trust, freedom)
        if self._was_traded:
            self._confidence.distrust()
            self._was_traded = False
        score = self._confidence.learn(seen.looks, circumstances, log_odds, trust, is_new)
        self._motion.correct(pose.point, 0.3 + 0.7 * freedom)
        if is_alone and freedom > 0.7:
            self.appearance.glimpse(seen.signature)
            if trust > 0.8 and circumstances.other < 0:
                self._sure_frames += 1
                self.appearance.learn(seen.signature)
                self._models.remember(self._sure_frames)
        else:
            self.appearance.interrupt()
        self._steady_size += STEADY_RATE * trust * (complex(pose.w, pose.h) - self._steady_size)
        self._recovery.watch(scene, pose, usual.strength)
        return Result(box, score, "tracked")

    def miss(self, candidate: Candidate | None) -> Result:
        """Take note that the target was not found. A fair candidate is looked at again."""
        self.frames_lost += 1
        self.clarity, self._sure_frames = -1.0, 0
        self.appearance.interrupt()
        if self.frames_lost == BRIEF:
            # Whatever covered the target has probably distorted its box in the last few frames.
            self.pose.w, self.pose.h = self._steady_size.real, self._steady_size.imag
        if (
            candidate
            and candidate.log_odds > WORTH_FOLLOWING
            and candidate.circumstances.cover < 0.5
        ):
            self._guess, self._streak = candidate.seen.pose, self._streak + 1
            if self.frames_lost > BRIEF:
                outlined = outline.moved(self._guess.bounds(), candidate.seen.offsets)
                self._guess.pull(outlined, GUESS_PULL)
        else:
            self._guess, self._streak = None, 0
        pose = self._guess or self.pose.at(*self.expected.centre)
        score = min(chance(candidate.log_odds - FOUND_ABOVE), 0.5) if candidate else 0.0
        return Result(pose.box(), score, "lost")

    def oust(self) -> None:
        """Take note that the object being followed has turned out to be another target."""
        self._is_ousted = True
        self.miss(None)

    def trade(self, other: Self) -> None:
        """Change places with another tracker. Each keeps what it has learned."""
        for name in ("pose", "frames_lost", "clarity", "_motion", "_steady_size"):
            vars(self)[name], vars(other)[name] = vars(other)[name], vars(self)[name]
        for tracker in (self, other):
            tracker._guess, tracker._sure_frames = None, 0
            tracker.appearance.interrupt()
            tracker._was_traded = True

    def _examine(
        self,
        scene: Scene,
        around: Pose,
        neighbours: Neighbours,
        streak: int | None,
        frames_lost: int,
    ) -> Candidate:
        """Return the best place near a pose that is not a known look-alike.

        Args:
            streak: The frames for which this guess has been followed; None if a search gave it.
        """
        spread = self._motion.spread if streak == 0 else GUESS_SPREAD * around.size
        spread += LEAST_SPREAD * around.size
        sightings = self._models.locator.find(scene, around, neighbours.covering, spread)
        best = self._recovery.first_unknown(sightings, self.pose) or Sighting(around.x, around.y)
        second, look_alike = next(sightings, None), None
        if second and second.strength > best.strength * (
            MOVING_LOOK_ALIKE if second.is_foreground else LOOK_ALIKE
        ):
            look_alike = around.at(second.x, second.y)
        seen = self._models.observe(
            scene,
            around.at(best.x, best.y),
            best.response,
            self.appearance.signature,
            neighbours.covering,
            frames_lost,
        )
        circumstances = self._circumstances(seen, best, neighbours, streak or 0)
        log_odds = self._confidence.log_odds(seen.looks, circumstances, frames_lost > 0)
        is_alone = max(map(seen.pose.bounds().share_in, neighbours.boxes), default=0) < TOUCHED
        return Candidate(seen, circumstances, log_odds, frames_lost > 0, is_alone, look_alike)

    def _circumstances(
        self, seen: Observation, sighting: Sighting, neighbours: Neighbours, streak: int
    ) -> Circumstances:
        motion, pose, box = self._motion, seen.pose, seen.pose.bounds()
        cosines = neighbours.signatures @ seen.signature
        cosines[neighbours.own] = 0
        is_still = ramp(motion.speed / pose.size, MOVING[1], MOVING[0])
        absence = self.absence
        return Circumstances(
            stuck=is_still * ramp(seen.stillness - seen.looks.first, *STUCK),
            background=max(-seen.foreground, 0),
            surprise=min(motion.surprise(pose.point), 2),
            spread=math.log(min(motion.spread / pose.size, 5)),
            unseen=math.log(min(motion.unseen, 100)),
            cover=min(sum(map(box.share_in, neighbours.covering)), 1),
            outside=pose.share_outside(box),
            absence=absence,
            crowding=absence * math.log(len(cosines)),
            rival=clamp(self._recovery.rivals.strongest - sighting.strength, -0.45, 0.3),
            other=clamp(closeness(cosines.max()) - seen.looks.signature, -0.5, 0.5),
            streak=math.log1p(min(streak, 10)),
        )
