"""A span of a source as footage, which the tracker reads forward and backward."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NoReturn

from kcfcli.core.jobs.settings import Frames
from kcfcli.core.tracking import footage
from kcfcli.core.video.ahead import read_ahead
from kcfcli.core.video.source import Picture, Source

# Video decodes only forward, so going back takes it in chunks. Each is twice the last, since most
# traces end soon, and a chunk's decoding starts at the key frame before it.
FIRST_CHUNK = 64  # frames
CHUNK_PIXELS = 80_000_000  # at most; they take 120 MB as they come from the decoder


class Replay:
    """Footage whose frame 0 is the span's start.

    Args:
        report: Called for each frame read, with 1 in the forward pass and 0 in any other.
        jumps: Don't read the frames before a forward pass's first. `stand_ins` then lacks them.
    """

    def __init__(
        self,
        source: Source,
        span: Frames,
        threads: int,
        report: Callable[[int], None] = lambda _: None,
        jumps: bool = False,
    ) -> None:
        self.size, self._jumps = source.size, jumps
        self._source, self._span, self._threads, self._report = source, span, threads, report
        self._times: dict[int, float | None] = {}

    def forward(self, first: int) -> footage.Frames:
        start = self._span.start
        pictures = self._source.pictures(start + first if self._jumps else start, self._span.end)
        with closing(read_ahead(pictures) if self._threads > 1 else pictures) as pictures:
            for picture in pictures:
                self._times[picture.number] = picture.time
                self._report(1)
                if picture.number >= start + first:
                    yield picture.number - start, picture.bgr

    def backward(self, last: int, first: int) -> footage.Frames:
        start, end = self._span.start, self._span.end
        top = start + last if end is None else min(start + last, end)
        length, longest = FIRST_CHUNK, max(CHUNK_PIXELS // (self.size[0] * self.size[1]), 4)
        while top >= start + first:
            bottom = max(top + 1 - min(length, longest), start + first)
            chunk = list(self._source.pictures(bottom, top))
            while chunk:
                picture = chunk.pop()
                self._report(0)
                yield picture.number - start, picture.bgr
            top, length = bottom - 1, 2 * length

    def stand_ins(self) -> Iterator[Picture]:
        """Yield the forward pass's pictures without their pixels, which saves decoding them."""
        return (Picture(number, time, _no_pixels) for number, time in self._times.items())


def _no_pixels() -> NoReturn:
    raise RuntimeError("An output that says it needs no pixels has asked for them.")
