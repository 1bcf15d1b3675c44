"""Follow look-alikes that come near a target, unreported, so that they keep their own pixels."""

from collections.abc import Callable, Mapping

from kcfcli.core.tracking.adaptive import Adaptive, Candidate
from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.scene import Scene

SIGHTINGS = 2  # frames in a row, before a look-alike is followed
SURE = 2  # the target's log odds, since it must be clear which of the two is the stranger
FREE = 0.15  # the most of its box that may lie in another
FAR = 3.5  # sizes from the target, at which it is let go
PATIENCE = 5  # frames for which it may be lost
HOST_PATIENCE = 30  # and the target
MOST = 2  # for each target


class Strangers:
    """Adds strangers to a crowd's members, and takes them out again."""

    def __init__(self) -> None:
        self._hosts: dict[str, str] = {}
        self._sightings: dict[str, int] = {}
        self._count = 0

    def __contains__(self, id: str) -> bool:
        return id in self._hosts

    def dismiss(self, id: str, members: dict[str, Adaptive]) -> None:
        """Stop following a stranger."""
        del self._hosts[id], members[id]

    def update(
        self,
        scene: Scene,
        members: dict[str, Adaptive],
        winners: Mapping[str, Candidate],
        in_view: Callable[[int], Mapping[str, Box]],
    ) -> None:
        """Act on a frame's accepted candidates, given the boxes of those not lost for long."""
        for id, host_id in list(self._hosts.items()):
            stranger, host = members[id], members.get(host_id)
            if (
                host is None
                or host.frames_lost > HOST_PATIENCE
                or stranger.frames_lost > PATIENCE
                or stranger.pose.sizes_to(host.pose.x, host.pose.y) > FAR
            ):
                self.dismiss(id, members)
        sightings, taken = {}, None
        for id, candidate in winners.items():
            if (
                candidate.look_alike
                and candidate.log_odds > SURE
                and id in members
                and id not in self
            ):
                box, taken = (
                    candidate.look_alike.bounds(),
                    taken or list(in_view(2 * PATIENCE).values()),
                )
                if any(box.share_in(other) > FREE for other in taken):
                    continue
                sightings[id] = self._sightings.get(id, 0) + 1
                if sightings[id] >= SIGHTINGS and list(self._hosts.values()).count(id) < MOST:
                    self._count += 1
                    name = f"\0{self._count}"  # which no file's id can be
                    self._hosts[name], members[name] = id, Adaptive(scene, box)
                    taken.append(box)
                    del sightings[id]
        self._sightings = sightings
