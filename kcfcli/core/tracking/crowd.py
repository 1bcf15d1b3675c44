"""Adaptive trackers that know of each other, so that no two take the same object."""

from collections.abc import Mapping

import numpy as np

from kcfcli.core.tracking.adaptive import Adaptive, Candidate, Neighbours
from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.camera import Similarity
from kcfcli.core.tracking.dispatch import Dispatch, in_turn
from kcfcli.core.tracking.nesting import Nesting
from kcfcli.core.tracking.patches import Pixels
from kcfcli.core.tracking.scene import SceneModel
from kcfcli.core.tracking.strangers import Strangers
from kcfcli.core.tracking.swaps import Swaps

SAME_OBJECT = 0.65  # the overlap of two boxes
REMEMBERED = 30  # frames for which a lost target's last place is kept out of the background
REACH = 3  # sizes from a target's box, within which its window lies


class Crowd:
    """A `Group` of adaptive trackers in one scene, and of the strangers who come near them.

    In each frame every member proposes a place, one decision says who gets which, and then they
    learn. Members share nothing in the first and last step, so they may be in other processes.
    """

    def __init__(self) -> None:
        self._model: SceneModel
        self._members: dict[str, Adaptive] = {}
        self._given: dict[str, Box] = {}
        self._nesting, self._strangers, self._swaps = Nesting(), Strangers(), Swaps()

    @property
    def camera(self) -> Similarity:
        return self._model.motion

    def update(
        self, pixels: Pixels, given: Mapping[str, Box], each: Dispatch = in_turn
    ) -> dict[str, Result]:
        if hasattr(self, "_model"):
            self._model.advance(pixels, list(self._boxes(REMEMBERED).values()))
        else:
            self._model = SceneModel(pixels)
        self._given, scene, members = dict(given), self._model.scene(pixels), self._members
        for member in members.values():
            member.predict(scene)
        near = self._within_reach()
        neighbours = self._neighbours(near)
        calls = [(members[id], (theirs,)) for id, theirs in neighbours.items()]
        candidates = dict(zip(neighbours, each("propose", scene, calls), strict=True))
        winners = self._assign(candidates, near)
        accepted = each("accept", scene, [(members[id], (won,)) for id, won in winners.items()])
        found = dict(zip(winners, accepted, strict=True))
        results = {id: found.get(id) or members[id].miss(candidates.get(id)) for id in members}
        results = {id: result for id, result in results.items() if id not in self._strangers}
        self._nesting.update(self._boxes)
        self._swaps.undo(members, near)
        self._strangers.update(scene, members, winners, self._boxes)
        return results

    def place(self, id: str, pixels: Pixels, box: Box) -> None:
        earlier = self._members.pop(id, None)
        for other, theirs in self._boxes(1).items():
            member = None if other in self._given else self._members.get(other)
            overlap = box.overlap(theirs)
            if other in self._strangers:
                if max(box.share_in(theirs), theirs.share_in(box)) > 0.5:
                    self._strangers.dismiss(other, self._members)
            elif member and member.is_newcomer and overlap > 0.5:
                member.oust()
            elif other != id and (overlap < SAME_OBJECT or not member):
                self._nesting.introduce(id, box, other, theirs)
        self._model.background.uncover(box)
        self._members[id] = Adaptive(self._model.scene(pixels), box, earlier)

    def remove(self, id: str) -> None:
        self._members.pop(id, None)

    def _boxes(self, lost_for: int = 0) -> dict[str, Box]:
        """Return the given boxes, and those of the members that are lost no longer than this."""
        members = self._members.items()
        boxes = {id: each.pose.bounds() for id, each in members if each.frames_lost <= lost_for}
        return boxes | self._given

    def _within_reach(self) -> dict[str, list[str]]:
        """Return whom each member that looks may meet in this frame; if it is lost, anybody."""
        boxes = {id: member.expected for id, member in self._members.items()} | self._given
        if len(boxes) < 2:
            return {id: [] for id in self._members}
        ids, corners = list(boxes), np.array(list(boxes.values()))
        centres, halves = corners[:, :2] + corners[:, 2:] / 2, corners[:, 2:] / 2
        near = {}
        for index, (id, member) in enumerate(self._members.items()):
            if not member.is_looking:
                continue
            gaps = (abs(centres - centres[index]) - halves - halves[index]).max(axis=1)
            reach = np.inf if member.frames_lost else REACH * member.pose.size
            others = (ids[other] for other in np.flatnonzero(gaps < reach).tolist())
            near[id] = [
                other for other in others if other != id and not self._nesting.joins(id, other)
            ]
        return near

    def _neighbours(self, near: Mapping[str, list[str]]) -> dict[str, Neighbours]:
        """Of two targets that overlap, the one that looks more like itself is in front."""
        members, neighbours = self._members, {}
        seen = {id: (m.expected, m.clarity) for id, m in members.items() if not m.frames_lost}
        seen |= {id: (box, 0.0) for id, box in self._given.items()}
        signatures = np.array([member.appearance.signature for member in members.values()])
        for index, (id, member) in enumerate(members.items()):
            if not member.is_looking:
                continue
            others = [seen[other] for other in near[id] if other in seen]
            covering = [
                box
                for box, clarity in others
                if clarity > member.clarity or not member.expected.share_in(box)
            ]
            neighbours[id] = Neighbours([box for box, _ in others], covering, signatures, index)
        return neighbours

    def _assign(
        self, candidates: Mapping[str, Candidate], near: Mapping[str, list[str]]
    ) -> dict[str, Candidate]:
        """Give each object to the member that is surest of it. A given box outranks all."""
        taken, winners = dict(self._given), {}
        claims = {id: each for id, each in candidates.items() if each.is_convincing}
        for id in sorted(claims, key=lambda id: (claims[id].is_new, -claims[id].log_odds)):
            box = claims[id].seen.pose.bounds()
            rivals = [other for other in taken if other != id] if claims[id].is_new else near[id]
            if not any(
                other in taken
                and box.overlap(taken[other]) > SAME_OBJECT
                and not self._nesting.joins(id, other)
                for other in rivals
            ):
                winners[id] = claims[id]
                taken.setdefault(id, box)
        return winners
