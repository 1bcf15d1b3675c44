import os
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from kcfcli.core.errors import KcfError
from kcfcli.core.video.arrays import Arrays
from kcfcli.core.video.opening import open_video
from tests.encoded import FRAMES, encode, images
from tests.synthetic import write_images, write_video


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
    np.testing.assert_array_equal(pictures[0].luma, pictures[0].grey)  # There is no such plane.
    assert (images(source, 12), source.damage, source.resized) == ([], None, False)


def test_arrays_can_be_read_again_unless_they_come_from_an_iterator():
    source = Arrays(FRAMES[:4])
    for start in (2, 0):
        np.testing.assert_array_equal(images(source, start), FRAMES[start:4])
    assert source.is_repeatable
    assert not Arrays(iter(FRAMES)).is_repeatable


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
