"""H.264 in MP4, in the form that browsers play."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from kcfcli.core.errors import KcfError
from kcfcli.core.video.conversion import BT601
from kcfcli.core.video.resizing import Size
from kcfcli.core.video.source import DEFAULT_RATE

TICKS = 90_000  # a second
LIMITED_RANGE = 1  # With BT601, it is what OpenCV's conversion to YUV gives.
# One thread, because x264's bytes depend on how many it has.
X264_OPTIONS = {"preset": "veryfast", "crf": "20", "threads": "1"}

WriteFrame = Callable[[np.ndarray, float | None], None]


@contextmanager
def video_writer(
    path: Path, size: Size, rate: float | None, pixel_aspect: Fraction = Fraction(1)
) -> Iterator[WriteFrame]:
    """Give a function that appends a BGR image shown at a time in seconds, or at None for `rate`.

    An odd side gains a copy of its last pixels, since 4:2:0 colour needs even ones.
    """
    rate = rate or DEFAULT_RATE
    right, bottom = size[0] % 2, size[1] % 2
    last_time: float | None = None
    last_tick = -round(TICKS / rate)

    def write(image: np.ndarray, time: float | None) -> None:
        nonlocal last_time, last_tick
        gap = 0 if time is None or last_time is None else round((time - last_time) * TICKS)
        last_time, last_tick = time, last_tick + (gap if gap > 0 else round(TICKS / rate))
        if right or bottom:
            image = cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
        planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts, frame.time_base = last_tick, Fraction(1, TICKS)
        container.mux(stream.encode(frame))

    try:
        with av.open(f"file:{path}", "w", "mp4", {"movflags": "faststart"}) as container:
            stream = container.add_stream(
                "libx264", Fraction(rate).limit_denominator(1001), X264_OPTIONS
            )
            assert isinstance(stream, av.VideoStream)
            codec = stream.codec_context
            codec.width, codec.height = size[0] + right, size[1] + bottom
            codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, TICKS)
            codec.colorspace = BT601
            codec.color_range = LIMITED_RANGE
            if pixel_aspect != 1:
                codec.sample_aspect_ratio = pixel_aspect
            yield write
            container.mux(stream.encode())
    except av.FFmpegError as error:
        raise KcfError(f"Can't write the rendered video: {error.strerror}.") from error
