"""Frames from a video file. They are numbered by counting those that decode."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, count
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType

from kcfcli.core.video.conversion import Converter
from kcfcli.core.video.decoder import Decoder, Frames
from kcfcli.core.video.index import MAX_DISPLACEMENT, UNKNOWN, Index
from kcfcli.core.video.source import Picture, Source, up_to
from kcfcli.core.video.survey import scan, survey
from kcfcli.core.video.timeline import Timeline

MIN_JUMP = 48  # fewer frames than this are as quickly decoded as jumped over
KEY_FRAMES_TRIED = 3  # going back from the start, before decoding from frame 0
CHECKED_AFTER_KEY = 3  # frames; wrong timestamps show as soon as B-frames come out
SKIMMED_CODECS = ("h264", "hevc", "mpeg2video", "mpeg4")  # whose decoders skip frames on request

Numbered = Iterator[tuple[int, int, av.VideoFrame]]  # number, place, frame
Timed = Generator[tuple[int, float, av.VideoFrame], None, None]  # number, seconds, frame


class VideoFile(Source):
    """A local video file. It is open only while it is being read."""

    def __init__(self, path: Path) -> None:
        self._path, self._survey = path, survey(path)
        self._index, self._timeline = self._survey.index, Timeline()
        self._predicted_from: Index | None = None
        self._count: int | None = None  # once a reading has reached the end
        super().__init__(str(path), self._survey.layout.size, self._survey.rate)
        self.pixel_aspect = self._survey.pixel_aspect

    def expected_count(self, end: int | None = None) -> int | None:
        return up_to(self._survey.header_count, end) or None

    def count(self, end: int | None = None) -> int:
        """Count packets, since headers miscount; decode only if packets and frames may differ."""
        if self._count is not None:
            return up_to(self._count, end)
        if (counted := self._count_of_packets(end)) is not None:
            return counted
        self._extend_timeline(end)
        return up_to(len(self._timeline), end)

    def times(self, end: int | None = None) -> np.ndarray:
        facts, counted = self._survey, self._count_of_packets(end)
        rows = self._index.rows
        if facts.first_dts is not None and counted and not self._count and rows["is_shown"].all():
            # Each packet from the one that releases frame 0 releases the next frame.
            stamps = rows["dts"]
            stamps = np.append(stamps[stamps >= facts.first_dts], np.full(counted, UNKNOWN))
            ticks = list(map(facts.clock().advance, stamps[:counted].tolist()))
        else:
            self._extend_timeline(end)
            ticks = self._timeline.ticks[: up_to(len(self._timeline), end)].tolist()
        return np.array(ticks) * facts.tick

    def pictures(self, start: int = 0, end: int | None = None) -> Generator[Picture, None, None]:
        if end is not None and end < start:
            return
        converter = Converter(self.name, self._survey.layout)
        with closing(self._frames_from(start)) as frames:
            for number, time, frame in frames:
                if number >= start:
                    yield self._picture(number, time, frame, converter)
                if number == end:
                    return

    def skimmed(self, start: int, end: int | None, stride: int) -> Generator[Picture, None, None]:
        """Leave undecoded the frames between that no other refers to, unless they are asked for."""
        facts, following = self._survey, start
        may_skip = facts.codec in SKIMMED_CODECS and facts.first_dts is None and start < MIN_JUMP
        if stride > 1 and may_skip and self._index.is_reordered:
            self._predict(end)
            places = self._timeline.places[: None if end is None else end + 1].tolist()
            with closing(self._skim(places, start, stride)) as pictures:
                for picture in pictures:
                    yield picture
                    following += 1
            if following == self.count(end):
                return
        yield from self.pictures(following, end)

    def _skim(self, places: list[int], start: int, stride: int) -> Generator[Picture, None, None]:
        """Yield frames from `start` on, for as long as they come from the places foreseen."""
        numbers = {place: number for number, place in enumerate(places)}
        skippable = set(places[:-1]).difference(places[start::stride])
        converter, following = Converter(self.name, self._survey.layout), 0
        ticks, tick = self._timeline.ticks, self._survey.tick
        with Decoder(self._path) as decoder:
            for place, frame in decoder.frames(decoder.packets(), skippable=skippable):
                number = numbers.get(place, -1)
                is_foreseen = number >= following and skippable.issuperset(places[following:number])
                if decoder.complaint or not is_foreseen:
                    return
                for skipped in range(max(following, start), number):
                    yield Picture(skipped, ticks[skipped] * tick, partial(self._fetch, skipped))
                if number >= start:
                    yield self._picture(number, ticks[number] * tick, frame, converter)
                following = number + 1

    def _fetch(self, number: int) -> np.ndarray:
        [picture] = self.pictures(number, number)
        return picture.bgr

    def _picture(
        self, number: int, time: float, frame: av.VideoFrame, converter: Converter
    ) -> Picture:
        self.resized |= (frame.width, frame.height) != self._survey.layout.stored_size
        return Picture(number, time, partial(converter.bgr, frame), partial(converter.luma, frame))

    def browse(
        self, start: int, threads: int, passing: Callable[[Picture], None]
    ) -> Generator[Picture, None, None]:
        """Decode on several threads, for as long as the timeline vouches for each frame."""
        converter, timeline = Converter(self.name, self._survey.layout), self._timeline

        def picture(number: int, frame: av.VideoFrame) -> Picture:
            time = timeline.ticks[number] * self._survey.tick
            return Picture(number, time, partial(converter.bgr, frame))

        for key in self._key_frames(start)[:1]:
            with Decoder(self._path, threads) as decoder:
                frames = self._jump(decoder, key, start, True, lambda *f: passing(picture(*f)))
                for number, place, frame in frames or ():
                    if decoder.complaint or place not in timeline.places[number : number + 1]:
                        break
                    if number >= start:
                        yield picture(number, frame)
                        start = number + 1
        yield from self.pictures(start)

    def run_ups(self, end: int) -> np.ndarray:
        numbers = np.arange(self.count(end))
        keys = np.append(0, self._key_frames(end, limit=None)[::-1]).astype(int)
        return numbers - keys[np.searchsorted(keys, numbers, "right") - 1]

    def _count_of_packets(self, end: int | None) -> int | None:
        """Return `count` if the packets settle it."""
        if not self._survey.has_a_frame_a_packet:
            return None
        index = self._indexed(end)
        is_settled = index.counts_all or (end is not None and end < len(index.shown))
        return up_to(len(index.shown), end) if is_settled else None

    def _indexed(self, number: int | None) -> Index:
        """Return an index that reaches well past a frame, or to the end for None."""
        needed = np.inf if number is None else number + 2 * MAX_DISPLACEMENT
        while not self._index.is_complete and self._index.rows["is_shown"].sum() < needed:
            # Doubling keeps the cost of all the scans within twice that of the last.
            limit = max(needed + MAX_DISPLACEMENT, 2 * len(self._index.rows))
            self._index = scan(self._path, limit, self._survey.lost)
        return self._index

    def _predict(self, number: int | None) -> None:
        index = self._indexed(number)
        if self._survey.has_display_order and index is not self._predicted_from:
            places = index.display_order()
            stamps = index.rows["pts"][places].tolist()
            self._timeline.predict(places, map(self._survey.clock().advance, stamps))
            self._predicted_from = index

    def _extend_timeline(self, end: int | None) -> None:
        """Make the timeline reach frame `end` or the last, decoding what can't be predicted."""
        if self._count is not None:
            return
        self._predict(end)
        if len(self._timeline) >= (self._count_of_packets(end) or np.inf):
            return
        if end is None or len(self._timeline) <= end:
            damage = self.damage
            for _ in self.pictures(len(self._timeline), end):
                pass
            self.damage = damage  # It may lie outside the frames that are used.

    def _frames_from(self, start: int) -> Timed:
        """Yield every frame from `start` on, after any number of earlier ones."""
        for attempt, key in enumerate(self._key_frames(start)):
            with Decoder(self._path) as decoder:
                if frames := self._jump(decoder, key, start, may_skip=attempt == 0):
                    yield from self._watched(decoder, frames)
                    return
        with Decoder(self._path) as decoder:
            yield from self._watched(decoder, _numbered(decoder.frames(decoder.packets()), 0))

    def _is_jump_quicker(self, frame: int, later: int) -> bool:
        return (
            later > frame + MIN_JUMP and max(self._key_frames(later), default=0) > frame + MIN_JUMP
        )

    def _key_frames(self, start: int, limit: int | None = KEY_FRAMES_TRIED) -> list[int]:
        """Return the numbers of the last key frames up to `start`, the nearest first."""
        if start < MIN_JUMP or not self._survey.can_jump:
            return []
        self._predict(start)
        places = np.array(self._timeline.places[: start + 1])
        rows = self._indexed(int(places.max(initial=0))).rows
        is_key = np.isin(places, np.flatnonzero(rows["is_key"]))
        return np.flatnonzero(is_key)[::-1][:limit].tolist()

    def _jump(
        self,
        decoder: Decoder,
        key: int,
        start: int,
        may_skip: bool,
        passing: Callable[[int, av.VideoFrame], None] = lambda number, frame: None,
    ) -> Numbered | None:
        """Decode from frame `key`, or return None unless all up to `start` is as the timeline has.

        H.264 frames on the way that no other refers to are skipped, if that is allowed.
        """
        facts, places = self._survey, self._timeline.places
        last = max(start, key + CHECKED_AFTER_KEY * facts.has_b_frames)
        numbers = {place: number for number, place in enumerate(places[key : last + 1], key)}
        last = max(numbers.values())
        may_skip &= facts.codec == "h264" and facts.first_dts is None and self._index.is_reordered
        frames = decoder.frames(
            decoder.packets_from(places[key], self._index),
            unwanted=set(places[max(key - MAX_DISPLACEMENT, 0) : key]),
            skippable=set(places[key + 1 : min(start, last)] if may_skip else ()),
        )
        kept, previous = [], key - 1
        for place, frame in frames:
            number = numbers.get(place, -1)
            # A container may call every packet a key frame, and some decoders never say.
            is_key = frame.key_frame or frame.pict_type == PictureType.NONE
            if previous < key and (number != key or not is_key or decoder.complaint):
                return None
            if may_skip and decoder.complaint:  # Concealment may draw on a skipped frame.
                return None
            if number != previous + 1 and not (may_skip and previous < number <= start):
                return None
            if number >= min(start, last):
                kept.append((number, place, frame))
            else:
                passing(number, frame)
            if number == last:
                return chain(kept, _numbered(frames, last + 1))
            previous = number
        return None

    def _watched(self, decoder: Decoder, frames: Numbered) -> Timed:
        """Time the frames, and note them and any damage."""
        facts, clock, number = self._survey, self._survey.clock(), -1
        try:
            for number, place, frame in frames:
                if decoder.complaint:
                    self.damage = self.damage or f"near frame {number}: {decoder.complaint}"
                clock.now = self._timeline.record(number, place, clock.advance(facts.stamp(frame)))
                yield number, clock.now * facts.tick, frame
            self._count = self._timeline.end_at(number + 1)
        finally:
            if decoder.complaint:
                self.damage = self.damage or f"after frame {max(number, 0)}: {decoder.complaint}"


def _numbered(frames: Frames, first: int) -> Numbered:
    return ((number, *frame) for number, frame in zip(count(first), frames, strict=False))
