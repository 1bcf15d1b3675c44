"""Videos written with PyAV in any container and codec, and FFmpeg's plain reading of them."""

from fractions import Fraction

import av
import numpy as np

from tests.synthetic import small_scene

FRAMES = list(small_scene(90))
QUICK = {
    "libx264": {"preset": "veryfast"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"},
    "libvpx": {"cpu-used": "16"},
    "libvpx-vp9": {"cpu-used": "8", "deadline": "realtime"},
}


def encode(
    path, codec="libx264", options=None, pix_fmt="yuv420p", frames=FRAMES, prepare=None, slots=None
):
    """Write frames at 25 a second, or at the given `slots` of a 25th of a second."""
    index_first = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(path, "w", container_options=index_first) as container:
        stream = container.add_stream(
            codec, 25, {"g": "20"} | QUICK.get(codec, {}) | (options or {})
        )
        context = stream.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt, context.thread_count = pix_fmt, 1
        if prepare:
            prepare(stream)
        for image, slot in zip(frames, slots or range(len(frames)), strict=False):
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            frame.pts, frame.time_base = slot, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def remux(source, path, change=list, rate=None):
    """Copy a video without decoding it, after `change` has worked on the list of its packets."""
    with av.open(source) as reader, av.open(path, "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0], opaque=True)
        if rate:
            stream.time_base = Fraction(1, rate)
        for packet in change([packet for packet in reader.demux(video=0) if packet.size]):
            packet.stream = stream
            writer.mux(packet)
    return path


def with_data(packet, data):
    """A packet like this one that holds other bytes."""
    new = av.Packet(len(data))
    new.update(data)
    new.pts, new.dts, new.time_base = packet.pts, packet.dts, packet.time_base
    new.is_keyframe = packet.is_keyframe
    return new


def plain_decode(path, stream=0):
    with av.open(path) as container:
        frames = container.decode(video=stream)
        return np.array([f.to_ndarray(format="bgr24", interpolation="BICUBIC") for f in frames])


def images(source, *span):
    return [picture.bgr for picture in source.pictures(*span)]
