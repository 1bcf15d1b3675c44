"""Trackers in the same frames. The adaptive ones know of each other, so no two take one object."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import numpy as np

from kcfcli.core.tracking.adaptive import Adaptive, Candidate, Neighbours
from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.camera import Similarity
from kcfcli.core.tracking.classic import Classic
from kcfcli.core.tracking.patches import Pixels
from kcfcli.core.tracking.scene import Scene
from kcfcli.core.tracking.settings import TrackerSettings

SAME_OBJECT = 0.65  # the overlap of two boxes
NESTED, APART = 0.8, 0.4  # the share of a part's box in its whole's, at first and at least
STRANGER_LOST, STRANGER_FAR, SUSPECT = 5, 2.5, 2
CONTACT_LOST, NEAR, CONTACT_FRAMES, CLEAN, SWAP_MARGIN, LONE_MARGIN = 30, 1.0, 40, 4, 0.08, 0.1
REMEMBERED = 30  # frames for which a lost target's last place is kept out of the background

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, perhaps on threads


class Group(Protocol):
    """Follows targets through the frames that it is given, forward or backward in time."""

    @property
    def camera(self) -> Similarity:
        """The camera's motion into the frame of the last `update`, as far as it is known."""

    def update(
        self, pixels: Pixels, given: Mapping[str, Box], each: Map = map
    ) -> dict[str, Result]:
        """Go on to a frame, in which some boxes are known, and return every member's result."""

    def place(self, id: str, pixels: Pixels, box: Box) -> None:
        """Start or correct a member in the frame of the last `update`."""

    def remove(self, id: str) -> None:
        """Stop following a target, if it is a member."""


def new_group(settings: TrackerSettings) -> Group:
    """Return a group with no member, for the method in the settings."""
    return Loners(settings) if settings.method == "classic" else Crowd()


class Loners:
    """Classic trackers, which know nothing of each other."""

    camera = Similarity()

    def __init__(self, settings: TrackerSettings) -> None:
        self._settings = settings
        self._members: dict[str, Classic] = {}

    def update(
        self, pixels: Pixels, given: Mapping[str, Box], each: Map = map
    ) -> dict[str, Result]:
        results = each(lambda member: member.update(pixels), self._members.values())
        return dict(zip(self._members, results, strict=True))

    def place(self, id: str, pixels: Pixels, box: Box) -> None:
        self._members[id] = Classic(pixels, box, self._settings)

    def remove(self, id: str) -> None:
        self._members.pop(id, None)


class Crowd:
    """Adaptive trackers in one scene.

    In each frame every member proposes a place, one decision says who gets which, and then they
    learn. Members share nothing in the first and last step, so threads can't change the result.
    """

    def __init__(self) -> None:
        self._scene: Scene
        self._members: dict[str, Adaptive] = {}
        self._given: Mapping[str, Box] | None = None
        self._nested: set[frozenset[str]] = set()
        self._strangers: set[str] = set()
        self._suspects: dict[str, int] = {}
        self._frames = 0
        self._contacts: dict[tuple[str, str], int] = {}

    def update(
        self, pixels: Pixels, given: Mapping[str, Box], each: Map = map
    ) -> dict[str, Result]:
        members = self._members
        if self._given is None:
            self._scene = Scene(pixels)
        else:
            self._scene.advance(pixels, list(self._boxes(REMEMBERED).values()))
        self._given, scene = given, self._scene
        for member in members.values():
            member.predict(scene)
        neighbours = self._neighbours()
        proposals = each(lambda id: members[id].propose(scene, neighbours[id]), members)
        candidates = dict(zip(members, proposals, strict=True))
        winners = self._assign(candidates)

        def conclude(id: str) -> Result:
            if id in winners:
                return members[id].accept(scene, winners[id], neighbours[id])
            return members[id].miss(candidates[id])

        results = dict(zip(members, each(conclude, members), strict=True))
        self._part()
        self._undo_swaps()
        self._mind_strangers(winners, results)
        scene.release()
        return {id: result for id, result in results.items() if id not in self._strangers}

    def place(self, id: str, pixels: Pixels, box: Box) -> None:
        earlier = self._members.pop(id, None)
        for other, theirs in self._boxes().items():
            is_given = other in (self._given or ())
            if (
                other != id
                and self._are_nested(box, theirs)
                and (is_given or box.overlap(theirs) < SAME_OBJECT)
            ):
                self._nested.add(frozenset((id, other)))
        self._scene.pixels = pixels
        self._members[id] = Adaptive(self._scene, box, earlier)
        self._scene.release()

    def remove(self, id: str) -> None:
        self._members.pop(id, None)

    @property
    def camera(self) -> Similarity:
        return self._scene.motion

    def _boxes(self, lost_for: int = 0) -> dict[str, Box]:
        """Return the given boxes, and those of the members that are lost no longer than this."""
        members = self._members.items()
        boxes = {id: each.pose.bounds() for id, each in members if each.frames_lost <= lost_for}
        return boxes | dict(self._given or {})

    @staticmethod
    def _are_nested(new: Box, old: Box) -> bool:
        """A box is drawn on what can be seen, so one drawn within another is not behind it."""
        is_around = old.share_in(new) > NESTED and new.share_in(old) < APART
        return new.share_in(old) > NESTED or is_around

    def _mind_strangers(self, winners: Mapping[str, Candidate], results: object) -> None:
        members = self._members
        self._frames += 1
        own = [
            each.pose
            for id, each in members.items()
            if id not in self._strangers and each.frames_lost < 30
        ]
        for id in list(self._strangers):
            pose = members[id].pose
            if members[id].frames_lost > STRANGER_LOST or all(
                pose.sizes_to(p.x, p.y) > STRANGER_FAR for p in own
            ):
                self._strangers.remove(id)
                del members[id]
        for id, candidate in winners.items():
            rival = candidate.rival
            if id in self._strangers:
                continue
            is_new = (
                rival
                and candidate.log_odds > 2
                and all(rival.bounds().share_in(box) < 0.15 for box in self._boxes(10).values())
            )
            self._suspects[id] = self._suspects.get(id, 0) + 1 if is_new else 0
            if rival and self._suspects[id] >= SUSPECT and len(self._strangers) < 2 * len(own):
                name = f"\0{self._frames} {id}"
                self._suspects[id] = 0
                self._strangers.add(name)
                members[name] = Adaptive(self._scene, rival.bounds())

    def _undo_swaps(self) -> None:
        members = self._members
        if len(members) < 2:
            return
        for id, each in members.items():
            if not each.frames_lost:
                for other, theirs in members.items():
                    if (
                        theirs.frames_lost < CONTACT_LOST
                        and self._are_rivals(id, other)
                        and each.pose.sizes_to(theirs.pose.x, theirs.pose.y) < NEAR
                    ):
                        self._contacts[id, other] = self._contacts[other, id] = self._frames
        for (id, other), frame in list(self._contacts.items()):
            if frame < self._frames - CONTACT_FRAMES or id not in members or other not in members:
                del self._contacts[id, other]
                continue
            a, b = members[id], members[other]
            if a.clean < CLEAN or (not b.frames_lost and b.clean < CLEAN):
                continue
            gain = b.resembles(a) - a.resembles(a)
            gain = (
                gain - LONE_MARGIN
                if b.frames_lost
                else (gain + a.resembles(b) - b.resembles(b)) / 2
            )
            if gain > SWAP_MARGIN:
                a.trade(b)

    def _part(self) -> None:
        """Forget the nesting of targets that have gone separate ways."""
        boxes = self._boxes() if self._nested else {}
        for pair in [pair for pair in self._nested if pair <= boxes.keys()]:
            first, second = (boxes[id] for id in pair)
            if max(first.share_in(second), second.share_in(first)) < APART:
                self._nested.remove(pair)

    def _are_rivals(self, id: str, other: str) -> bool:
        return id != other and frozenset((id, other)) not in self._nested

    def _neighbours(self) -> dict[str, Neighbours]:
        """Of two targets that overlap, the one that looks more like itself is in front."""
        members, neighbours = self._members, {}
        seen = {
            id: (each.expected, each.clarity)
            for id, each in members.items()
            if not each.frames_lost
        }
        seen |= {id: (box, 0.0) for id, box in (self._given or {}).items()}
        signatures = np.array([each.appearance.signature for each in members.values()])
        for index, (id, member) in enumerate(members.items()):
            boxes = [
                box
                for other, (box, clarity) in seen.items()
                if (clarity > member.clarity or not member.expected.share_in(box))
                and self._are_rivals(id, other)
            ]
            neighbours[id] = Neighbours(
                boxes,
                signatures,
                index,
                [box for other, (box, _) in seen.items() if self._are_rivals(id, other)],
            )
        return neighbours

    def _assign(self, candidates: Mapping[str, Candidate | None]) -> dict[str, Candidate]:
        """Give each object to the member that is surest of it. A given box outranks all."""
        taken, winners = dict(self._given or {}), {}
        claims = {id: c for id, c in candidates.items() if c and self._members[id].is_convinced(c)}
        for id in sorted(claims, key=lambda id: -claims[id].log_odds):
            box = claims[id].pose.bounds()
            if not any(
                box.overlap(theirs) > SAME_OBJECT and self._are_rivals(id, other)
                for other, theirs in taken.items()
            ):
                winners[id] = claims[id]
                taken.setdefault(id, box)
        return winners
