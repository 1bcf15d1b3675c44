import os
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from kcfcli.core.errors import KcfError
from kcfcli.core.video.decoder import Decoder
from kcfcli.core.video.opening import open_video
from tests.synthetic import small_scene, write_images, write_video

FRAMES = list(small_scene(90))


def encode(path, codec="libx264", options=None, pix_fmt="yuv420p", frames=FRAMES, prepare=None):
    with av.open(path, "w", container_options={"movflags": "faststart"}) as container:
        stream = container.add_stream(codec, 25, {"g": "20"} | (options or {}))
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = pix_fmt
        if prepare:
            prepare(stream)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode())
    return path


def images(source, *span):
    return [picture.bgr for picture in source.pictures(*span)]


@pytest.mark.parametrize("kind", ["file", "folder"])
def test_every_frame_comes_once_and_exactly(tmp_path, kind):
    frames = FRAMES[:12]
    if kind == "file":
        source = open_video(write_video(tmp_path / "clip.mkv", frames))
    else:
        source = open_video(write_images(tmp_path, frames, "frame{}.png"))
    assert (source.size, source.count(), source.count(4), source.count(99)) == (
        (128, 96),
        12,
        5,
        12,
    )
    np.testing.assert_array_equal(images(source), frames)
    pictures = list(source.pictures(3, 5))
    assert [picture.number for picture in pictures] == [3, 4, 5]
    assert pictures[0].time == (pytest.approx(3 / 25) if kind == "file" else None)
    np.testing.assert_array_equal(pictures[0].grey, cv2.cvtColor(frames[3], cv2.COLOR_BGR2GRAY))
    assert (images(source, 12), source.damage, source.resized) == ([], None, False)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("closed.mp4", "libx264", {}),
        ("open.mp4", "libx264", {"x264-params": "open-gop=1:scenecut=0"}),
        ("refresh.mkv", "libx264", {"x264-params": "intra-refresh=1"}),
        ("one-key.mp4", "libx264", {"g": "999"}),
        ("raw.h264", "libx264", {}),
        ("b-frames.avi", "libx264", {}),
        ("b-frames.avi", "mpeg4", {"bf": "2"}),
        ("broadcast.ts", "mpeg2video", {"bf": "2"}),
        ("web.webm", "libvpx", {}),
    ],
)
def test_a_late_start_gives_the_same_frames_and_times(tmp_path, name, codec, options):
    source = open_video(encode(tmp_path / name, codec, options))
    whole = list(source.pictures())
    assert source.count() == len(whole) == len(FRAMES)
    if name != "raw.h264":
        np.testing.assert_allclose([picture.time for picture in whole], np.arange(90) / 25)
    for start in (48, 59, 60, 61, 88, 89, 90):
        late = list(source.pictures(start))
        assert [(p.number, p.time) for p in late] == [(p.number, p.time) for p in whole[start:]]
        np.testing.assert_array_equal([p.bgr for p in late], [p.bgr for p in whole[start:]])
    assert source.damage is None


def test_a_late_start_and_a_count_decode_little(tmp_path, monkeypatch):
    source, decoded = open_video(encode(tmp_path / "clip.mp4")), []
    decode = Decoder._decode
    monkeypatch.setattr(Decoder, "_decode", lambda self, p: decoded.append(p) or decode(self, p))
    assert source.count() == 90
    assert len(images(source, 85)) == 5
    assert len(decoded) < 40


def test_a_stream_that_starts_between_key_frames_is_counted_truly(tmp_path):
    data = encode(tmp_path / "whole.ts").read_bytes()
    (tmp_path / "late.ts").write_bytes(data[len(data) // 188 // 7 * 188 :])
    source = open_video(tmp_path / "late.ts")
    whole = images(source)
    assert 50 < source.count() == len(whole) < 90
    np.testing.assert_array_equal(images(source, 50), whole[50:])


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_rotation_is_applied(tmp_path, degrees):
    path = encode(
        tmp_path / "turned.mov",
        "png",
        pix_fmt="rgb24",
        frames=FRAMES[:2],
        prepare=lambda stream: stream.set_display_rotation(degrees),
    )
    source, upright = open_video(path), np.rot90(FRAMES[0], degrees // 90)
    assert source.size == upright.shape[1::-1]
    np.testing.assert_array_equal(images(source)[0], upright)


def test_bottom_up_raw_avi(tmp_path):
    path = tmp_path / "raw.avi"
    with av.open(path, "w", container_options={"flipped_raw_rgb": "1"}) as container:
        stream = container.add_stream("rawvideo", 25, width=128, height=96, pix_fmt="bgr24")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(FRAMES[0][::-1].copy(), "bgr24")))
    np.testing.assert_array_equal(images(open_video(path)), FRAMES[:1])


def test_frames_of_another_size_are_scaled_to_the_first(tmp_path):
    halves = [frame[::2, ::2].copy() for frame in FRAMES[:5]]
    parts = [encode(tmp_path / "part.h264", frames=f).read_bytes() for f in (FRAMES[:5], halves)]
    (tmp_path / "joined.h264").write_bytes(b"".join(parts))
    for path in (tmp_path / "joined.h264", write_images(tmp_path / "img", FRAMES[:5] + halves)):
        source = open_video(path)
        assert [image.shape for image in images(source)] == [(96, 128, 3)] * 10
        assert source.resized


@pytest.mark.parametrize("name", ["clip.mkv", "clip.avi", "clip.webm"])
@pytest.mark.parametrize("share", [0.7, 0.8, 0.9])
def test_a_cut_file_is_read_as_far_as_it_goes(tmp_path, name, share):
    codec = {"clip.mkv": "libx264", "clip.avi": "mpeg4", "clip.webm": "libvpx"}[name]
    path = encode(tmp_path / name, codec)
    os.truncate(path, round(path.stat().st_size * share))
    for _ in range(2):  # PyAV would drop the second, identical, complaint
        source = open_video(path)
        assert 10 < len(images(source)) == source.count() < len(FRAMES)
        assert source.damage


@pytest.mark.parametrize("name", ["clip.avi", "clip.mkv", "clip.mp4"])
def test_a_file_cut_between_two_packets_is_damaged(tmp_path, name):
    path = encode(tmp_path / name, "mpeg4")
    with av.open(path) as container:
        packet = list(container.demux())[40]
        os.truncate(path, packet.pos + packet.size + packet.size % 2 * name.endswith("avi"))
    source = open_video(path)
    assert len(images(source)) in (40, 41)
    assert source.damage


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these names")
@pytest.mark.parametrize("name", ["concat:a|b.avi", "pipe:0", "-a %d&'.avi", "\udcff日本.avi"])
def test_any_name_is_a_local_file(tmp_path, monkeypatch, name):
    write_video(tmp_path / "clip.avi", FRAMES[:3]).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(images(open_video(Path(name)))) == 3


@pytest.mark.parametrize(
    ("name", "playlist"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_opens_no_other_file(tmp_path, name, playlist):
    encode(tmp_path / "other.ts", frames=FRAMES[:3])
    (tmp_path / name).write_text(playlist)
    with av.open(tmp_path / name) as unrestricted:
        assert unrestricted.streams.video
    with pytest.raises(KcfError, match="not a video file"):
        open_video(tmp_path / name)


def test_metadata_that_is_not_utf8(tmp_path):
    path = encode(tmp_path / "clip.avi", "mpeg4", frames=FRAMES[:3])
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xff\xfe\xe9f"))
    assert len(images(open_video(path))) == 3


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "empty file"),
        (lambda path: path.write_text("some words\n" * 500), "not a video file"),
        (lambda path: path.mkdir(), "no numbered images"),
        (lambda path: write_images(path, [np.zeros((2, 8200), np.uint8)]), "limit of 8K"),
        (lambda path: write_video(path, [np.zeros((2, 8200, 3), np.uint8)]), "limit of 8K"),
    ],
)
def test_what_is_no_video_is_refused(tmp_path, make, cause):
    make(tmp_path / "clip.mkv")
    with pytest.raises(KcfError, match=cause) as refusal:
        open_video(tmp_path / "clip.mkv")
    assert "clip.mkv" in str(refusal.value)
