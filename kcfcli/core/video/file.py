"""Frames from a video file. They are numbered by counting those that decode."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from kcfcli.core.errors import KcfError
from kcfcli.core.video.decoder import Decoder
from kcfcli.core.video.source import Picture, Source, up_to

# By quarter turns anticlockwise.
TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
TRIAL_PACKETS = 6  # decoded to see whether each packet holds one frame
MAX_REORDER = 16  # frames by which H.264 and HEVC may decode out of order
MIN_JUMP = 48  # fewer frames than this are as quickly decoded as jumped over
LARGEST_RECYCLED = 33_000_000  # bytes; just under the most that glibc learns from

Numbered = Generator[tuple[int, av.VideoFrame], None, None]


class VideoFile(Source):
    """A local video file. It is open only while it is being read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with Decoder(path) as decoder:
            first = next(decoder.frames(decoder.packets()), None)
            if first is None:
                cause = f" ({decoder.complaint})" if decoder.complaint else ""
                raise KcfError(f"{path}: no frame can be decoded{cause}; check that it plays.")
            stream, seconds = decoder.stream, (decoder.container.duration or 0) / av.time_base
            rate = float(stream.average_rate or stream.guessed_rate or 0) or None
            self._header_count = stream.frames or round(seconds * (rate or 0))
            self._tick = float(stream.time_base or 0)
            # AVI stores no presentation times, and FFmpeg's guesses for B-frames are out of order.
            is_avi = decoder.container.format.name == "avi"
            self._is_timed_by_count = is_avi and stream.codec_context.has_b_frames
        self._first_pts = first.pts
        self._stored_size = first.width, first.height
        self._turns = round(first.rotation / 90) % 4
        self._reformatter = VideoReformatter()
        size = (first.height, first.width) if self._turns % 2 else self._stored_size
        super().__init__(str(path), size, rate)
        # glibc returns freed blocks to the system until it has seen a larger one freed. Each BGR
        # frame would then be faulted in anew, which costs twice as much as converting it.
        np.empty(min(12 * first.width * first.height, LARGEST_RECYCLED), np.uint8)

    def expected_count(self, end: int | None = None) -> int | None:
        return up_to(self._header_count, end) or None

    def count(self, end: int | None = None) -> int:
        """Count packets, since headers miscount; decode only if packets and frames may differ."""
        limit = None if end is None else end + 1
        if self._has_a_frame_a_packet:
            with Decoder(self._path) as decoder:
                shown = (packet for packet in decoder.packets() if not packet.is_discard)
                count = sum(1 for _ in islice(shown, limit))
                if not decoder.complaint:
                    return count
        with Decoder(self._path) as decoder:
            return sum(1 for _ in islice(decoder.frames(decoder.packets()), limit))

    def pictures(self, start: int = 0, end: int | None = None) -> Generator[Picture, None, None]:
        with closing(self._frames_from(start)) as frames:
            for number, frame in frames:
                if number >= start:
                    yield Picture(number, self._time(number, frame), partial(self._to_bgr, frame))
                if number == end:
                    return

    def _frames_from(self, start: int) -> Numbered:
        """Yield every frame from `start` on, after any number of earlier ones."""
        if start >= MIN_JUMP and self._has_a_frame_a_packet:
            with closing(self._jump_to(start)) as frames:
                if first := next(frames, None):
                    yield first
                    yield from frames
                    return
        with Decoder(self._path) as decoder:
            yield from self._watched(decoder, enumerate(decoder.frames(decoder.packets())))

    def _jump_to(self, start: int) -> Numbered:
        """Decode from the last key frame before `start`; yield nothing if numbers are in doubt.

        A frame's number is then the rank of its timestamp, which is checked on the way to `start`.
        """
        with Decoder(self._path) as decoder:
            shown = (packet for packet in decoder.packets() if not packet.is_discard)
            index = [(p.pts, p.is_keyframe) for p in islice(shown, start + MAX_REORDER + 1)]
        times = sorted({pts for pts, _ in index if pts is not None})
        if decoder.complaint or len(times) != len(index) or start >= len(times):
            return
        keys = [pts for pts, is_key in index if is_key and pts is not None and pts <= times[start]]
        if not keys or keys[-1] == times[0] or times[0] != self._first_pts:
            return
        with Decoder(self._path) as decoder:
            packets = decoder.packets()
            for _ in decoder.frames(islice(packets, 1)):
                pass  # Some streams give their parameters only in the first packet.
            packets = (p for p in packets if p.pts is None or p.pts >= keys[-1])
            frames = enumerate(decoder.frames(packets), times.index(keys[-1]))
            for number, frame in frames:
                if decoder.complaint or frame.pts != times[number]:
                    return
                if number == start:
                    yield number, frame
                    break
            yield from self._watched(decoder, frames)

    def _watched(self, decoder: Decoder, frames: Iterator[tuple[int, av.VideoFrame]]) -> Numbered:
        number = 0
        try:
            for number, frame in frames:
                if decoder.complaint:
                    self.damage = self.damage or f"near frame {number}: {decoder.complaint}"
                yield number, frame
        finally:
            if decoder.complaint:
                self.damage = self.damage or f"after frame {number}: {decoder.complaint}"

    @cached_property
    def _has_a_frame_a_packet(self) -> bool:
        """False where a packet holds one field, or the stream starts between key frames."""
        with Decoder(self._path) as decoder:
            packets, shown = [], 0
            for packet in decoder.packets():
                packets.append(packet)
                shown += not packet.is_discard
                if shown == TRIAL_PACKETS:
                    break
            return sum(1 for _ in decoder.frames(packets)) == shown and not decoder.complaint

    def _time(self, number: int, frame: av.VideoFrame) -> float | None:
        if self._is_timed_by_count and self.rate:
            return number / self.rate
        if frame.pts is None or self._first_pts is None:
            return None
        return (frame.pts - self._first_pts) * self._tick

    def _to_bgr(self, frame: av.VideoFrame) -> np.ndarray:
        if (frame.width, frame.height) != self._stored_size:
            self.resized = True
        try:
            converted = self._reformatter.reformat(
                frame, *self._stored_size, "bgr24", interpolation=Interpolation.BICUBIC, threads=1
            )
        except av.FFmpegError as error:
            raise KcfError(
                f"{self.name}: its {frame.format.name} frames can't be converted"
                f" ({error.strerror}); convert the file to H.264."
            ) from error
        image = converted.to_ndarray()
        if self._turns:
            return cv2.rotate(image, TURNS[self._turns])
        return image if image.strides[0] > 0 else image.copy()  # raw AVI is stored bottom-up
