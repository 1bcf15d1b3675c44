"""A video file gives what a plain decode does: the same frames, order and times, from any start."""

import re
from fractions import Fraction

import av
import numpy as np
import pytest

from kcfcli.core.video import file, survey
from kcfcli.core.video.decoder import Decoder
from kcfcli.core.video.opening import open_video
from tests.encoded import FRAMES, encode, images, plain_decode, remux, with_data

SMALL = [frame[24:72, 32:96].copy() for frame in FRAMES]
STEADY = list(range(90))
UNSTEADY = [*range(40), *range(40, 290, 5)]
OPEN_GOP = {"x264-params": "open-gop=1:scenecut=0:b-adapt=0:bframes=3:ref=4"}
B_FRAMES = {"bf": "2"}
VOP = b"\0\0\1\xb6"  # starts a frame of MPEG-4


@pytest.fixture(autouse=True)
def _as_if_large(monkeypatch):
    monkeypatch.setattr(file, "MIN_JUMP", 1)
    monkeypatch.setattr(survey, "SMALL_FILE", 0)


@pytest.fixture
def decoded(monkeypatch):
    """The packets that have been decoded."""
    packets, decode = [], Decoder._decode
    monkeypatch.setattr(Decoder, "_decode", lambda self, p: packets.append(p) or decode(self, p))
    return packets


def check(path, slots=STEADY, starts=(61, 60, 59, 39, 88, 1)):
    frames = plain_decode(path)
    times = (np.array(slots[: len(frames)]) - slots[0]) / 25
    assert open_video(path).count() == len(frames)
    np.testing.assert_allclose(open_video(path).times(), times, atol=1e-6)

    def same(source, start, end):
        pictures = list(source.pictures(start, end))
        assert [p.number for p in pictures] == list(range(len(frames)))[start : end + 1]
        assert [p.time for p in pictures] == pytest.approx(times[start : end + 1], abs=1e-6)
        assert all(np.array_equal(p.bgr, frames[p.number]) for p in pictures)
        assert source.damage is None

    for start in (*starts, len(frames)):
        same(open_video(path), start, start + 3)
    skimmed = list(open_video(path).skimmed(0, None, 4))
    assert [p.number for p in skimmed] == list(range(len(frames)))
    assert [p.time for p in skimmed] == pytest.approx(times, abs=1e-6)
    assert all(np.array_equal(p.bgr, frames[p.number]) for p in [*skimmed[::4], skimmed[1]])
    source = open_video(path)
    same(source, 0, len(frames))
    for start in range(len(frames) - 5, 0, -17):
        same(source, start, start + 16)
    return frames


@pytest.mark.parametrize(
    ("name", "codec", "options", "pix_fmt"),
    [
        *((f"closed.{end}", "libx264", {}, "yuv420p") for end in ("mp4", "avi", "flv", "h264")),
        *((f"open.{end}", "libx264", OPEN_GOP, "yuv420p") for end in ("mov", "mkv", "ts", "avi")),
        ("refresh.mkv", "libx264", {"x264-params": "intra-refresh=1"}, "yuv420p"),
        ("one-key.mp4", "libx264", {"g": "999"}, "yuv444p10le"),
        ("interlaced.m2ts", "libx264", {"x264-params": "tff=1"}, "yuv420p"),
        ("hevc.mp4", "libx265", {}, "yuv420p"),
        ("b-frames.avi", "mpeg4", B_FRAMES, "yuv420p"),
        ("old.avi", "msmpeg4", {}, "yuv420p"),
        *((f"dvd.{end}", "mpeg2video", B_FRAMES, "yuv420p") for end in ("ts", "vob", "m2v")),
        ("vcd.mpg", "mpeg1video", B_FRAMES, "yuv420p"),
        ("vp8.webm", "libvpx", {}, "yuv420p"),
        ("vp9.ivf", "libvpx-vp9", {}, "yuv420p"),
        ("windows.wmv", "wmv2", {}, "yuv420p"),
        ("webcam.avi", "mjpeg", {}, "yuvj422p"),
        ("webcam.mjpeg", "mjpeg", {}, "yuvj420p"),
        ("archive.nut", "ffv1", {}, "gray"),
        ("edit.mov", "prores", {}, "yuv422p10le"),
        ("screen.mov", "qtrle", {}, "rgb24"),
        ("raw.y4m", "rawvideo", {}, "yuv420p"),
        ("web.gif", "gif", {}, "rgb8"),
    ],
)
def test_any_container_and_codec(tmp_path, name, codec, options, pix_fmt):
    assert len(check(encode(tmp_path / name, codec, options, pix_fmt, SMALL))) == 90


@pytest.mark.parametrize(
    ("name", "codec"),
    [("v.mp4", "libx264"), ("v.mkv", "libx264"), ("v.ts", "libx264"), ("v.avi", "mpeg4")],
)
def test_a_variable_rate(tmp_path, name, codec):
    check(encode(tmp_path / name, codec, frames=SMALL, slots=UNSTEADY), UNSTEADY)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_skimming_leaves_out_only_frames_that_nothing_needs(tmp_path, monkeypatch, codec):
    path = encode(tmp_path / "v.mp4", codec, frames=SMALL)
    source, frames, made, picture = (
        open_video(path),
        plain_decode(path),
        [],
        file.VideoFile._picture,
    )
    monkeypatch.setattr(file.VideoFile, "_picture", lambda *a: made.append(a[1]) or picture(*a))
    monkeypatch.setattr(file, "MIN_JUMP", 48)
    pictures = list(source.skimmed(3, 80, 4))
    assert [p.number for p in pictures] == list(range(3, 81))
    assert all(np.array_equal(p.bgr, frames[p.number]) for p in pictures[::4])
    assert len(made) <= len(pictures) - 10


def test_skimming_notices_a_truncation(tmp_path):
    path = encode(tmp_path / "v.mp4", frames=SMALL)
    path.write_bytes(path.read_bytes()[:-1500])
    source = open_video(path)
    assert len(list(source.skimmed(0, None, 2))) == len(images(open_video(path))) < 90
    assert source.damage


def test_a_header_that_doubles_the_rate(tmp_path):
    path = remux(encode(tmp_path / "v.ts", frames=SMALL), tmp_path / "v.avi", rate=50)
    with av.open(path) as container:
        assert container.streams.video[0].average_rate == 50
    check(path)
    assert open_video(path).rate == 25
    assert open_video(path).expected_count() == pytest.approx(90, abs=2)


def not_coded(packet):
    """The frame's header up to its flag `vop_coded`, which is cleared, at 25 ticks a second."""
    data = bytes(packet)
    bits = "".join(f"{byte:08b}" for byte in data[data.index(VOP) + 4 :][:4])
    header = "01" + re.match(r"..(1*01.{5}1)", bits)[1] + "0" + "0"
    return with_data(packet, VOP + int(header.ljust(24, "1"), 2).to_bytes(3))


def test_packed_b_frames(tmp_path):
    """As Xvid writes them: a frame shares its packet with the next B-frame, and a blank follows."""

    def pack(packets):
        data = [bytes(packet) for packet in packets]
        for n in range(1, len(data) - 2, 3):
            blank = bytes(not_coded(packets[n]))
            data[n : n + 3] = data[n] + data[n + 1], data[n + 2], blank
        data = [re.sub(rb"Lavc[\d.]+", b"DivX503b1393p", bytes_) for bytes_ in data]
        return map(with_data, packets, data)

    plain = encode(tmp_path / "plain.avi", "mpeg4", {"bf": "2", "g": "21"}, frames=SMALL[:88])
    frames = check(remux(plain, tmp_path / "packed.avi", pack), starts=range(40, 46))
    np.testing.assert_array_equal(frames, plain_decode(plain))


def test_frames_that_are_not_coded_are_not_counted(tmp_path):
    def blank(packets):
        return [not_coded(p) if n in (25, 26) else p for n, p in enumerate(packets)]

    path = remux(encode(tmp_path / "all.avi", "mpeg4", frames=SMALL), tmp_path / "v.avi", blank)
    assert len(check(path, [n for n in STEADY if n not in (25, 26)])) == 88


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.ts"])
@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_a_cut_from_an_open_group_of_pictures_is_whole(tmp_path, name, codec):
    def cut(packets):
        return packets[[n for n, packet in enumerate(packets) if packet.is_keyframe][1] :]

    options = {"libx264": OPEN_GOP, "mpeg2video": B_FRAMES}.get(codec)
    whole = encode(tmp_path / f"whole{name[3:]}", codec, options, frames=SMALL)
    assert 65 < len(check(remux(whole, tmp_path / name, cut), starts=(39, 40, 41))) < 75


def test_a_stream_that_starts_between_key_frames_is_whole(tmp_path):
    data = encode(tmp_path / "whole.ts", frames=SMALL).read_bytes()
    (tmp_path / "late.ts").write_bytes(data[len(data) // 188 // 7 * 188 :])
    source = open_video(tmp_path / "late.ts")
    for start in (50, 0):
        np.testing.assert_array_equal(
            images(source, start), plain_decode(tmp_path / "whole.ts")[20 + start :]
        )
    assert (source.count(), source.damage) == (70, None)


@pytest.mark.parametrize("resumes_at", [0, 80, 999])
def test_time_runs_on_where_recordings_are_joined(tmp_path, resumes_at):
    path = encode(tmp_path / "v.ts", frames=SMALL)
    second = encode(tmp_path / "w.ts", frames=SMALL, slots=range(resumes_at, resumes_at + 90))
    path.write_bytes(path.read_bytes() + second.read_bytes())
    np.testing.assert_allclose(open_video(path).times(), np.arange(180) / 25)
    np.testing.assert_array_equal(images(open_video(path), 130), plain_decode(path)[130:])


def test_presentation_times_that_copy_the_decoding_times(tmp_path):
    def spoil(packets):
        for number, packet in enumerate(packets):
            packet.pts = packet.dts = number * 512
        return packets

    check(
        remux(encode(tmp_path / "a.mp4", options=OPEN_GOP, frames=SMALL), tmp_path / "b.mp4", spoil)
    )


def test_a_container_that_calls_every_packet_a_key_frame(tmp_path):
    def flag(packets):
        for packet in packets:
            packet.is_keyframe = True
        return packets

    plain = encode(tmp_path / "plain.avi", "msmpeg4", frames=SMALL)
    check(remux(plain, tmp_path / "v.avi", flag))


def test_faulty_metadata_is_no_damage(tmp_path):
    def with_bad_app(packets):
        return [with_data(p, b"\xff\xd8\xff\xe0\xff\xfeab" + bytes(p)[2:]) for p in packets]

    good = encode(tmp_path / "good.avi", "mjpeg", pix_fmt="yuvj420p", frames=SMALL[:5])
    path = remux(good, tmp_path / "webcam.avi", with_bad_app)
    source = open_video(path)
    assert (len(images(source)), source.damage) == (5, None)


@pytest.mark.parametrize(
    ("name", "codec"), [("v.mp4", "libx264"), ("v.mkv", "mpeg4"), ("v.mkv", "libx265")]
)
@pytest.mark.parametrize("place", [2, 40, 47])
def test_bad_bytes_are_found_and_read_alike_each_time(tmp_path, name, codec, place):
    def spoil(packets):
        data = bytes(packets[place])
        packets[place] = with_data(packets[place], data[: len(data) // 2])
        return packets

    path = remux(encode(tmp_path / f"good-{name}", codec, frames=SMALL), tmp_path / name, spoil)
    source = open_video(path)
    whole, damage = images(source), source.damage
    assert damage
    for start in (70, 50, 41):
        np.testing.assert_array_equal(images(source, start), whole[start:])
    assert (source.count(), source.damage) == (len(whole), damage)


@pytest.mark.parametrize("name", ["v.mp4", "v.ts"])
def test_a_late_start_and_a_count_decode_little(tmp_path, name, decoded):
    source = open_video(encode(tmp_path / name, options=OPEN_GOP, frames=SMALL))
    assert source.count() == len(source.times()) == 90
    assert len(images(source, 85)) == 5
    assert len(decoded) < 30


@pytest.mark.parametrize("name", ["v.avi", "v.h264"])
def test_with_no_timestamps_a_second_reading_jumps(tmp_path, name, decoded):
    source = open_video(encode(tmp_path / name, frames=SMALL))
    images(source)
    decoded.clear()
    assert len(images(source, 85)) == 5
    assert len(decoded) < 20


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_the_display_matrix_is_applied(tmp_path, degrees, is_mirrored):
    def turn(stream):
        stream.set_display_rotation(degrees, hflip=is_mirrored)
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = encode(tmp_path / "v.mov", frames=SMALL[:2], prepare=turn)
    with av.open(path) as container:
        stored = next(container.decode()).to_ndarray()[:48]
    source = open_video(path)
    picture = next(source.pictures())
    for image, plain in ((picture.bgr, plain_decode(path)[0]), (picture.luma, stored)):
        upright = np.rot90(plain, degrees // 90)
        np.testing.assert_array_equal(image, upright[:, ::-1] if is_mirrored else upright)
    assert source.size == picture.luma.shape[::-1]
    assert source.shown_size == ((24, 64) if degrees % 180 else (128, 48))


@pytest.mark.parametrize(
    ("name", "sides", "lengths", "default", "chosen"),
    [
        ("v.mkv", (32, 16), (3, 3), 1, 1),
        ("v.mkv", (16, 32), (3, 3), 0, 0),
        ("v.avi", (16, 32), (3, 3), None, 1),
        ("v.avi", (32, 32), (3, 4), None, 0),
        ("v.mp4", (32, 16), (1, 3), 0, 1),
    ],
)
def test_the_stream_that_players_show_is_read(tmp_path, name, sides, lengths, default, chosen):
    with av.open(tmp_path / name, "w") as container:
        streams = [container.add_stream("mpeg4", 25, width=side, height=side) for side in sides]
        if default is not None:
            streams[default].disposition = av.stream.Disposition.default.value
        for stream, length in zip(streams, lengths, strict=True):
            for image in SMALL[:length]:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
            container.mux(stream.encode())
    source = open_video(tmp_path / name)
    np.testing.assert_array_equal(images(source), plain_decode(tmp_path / name, chosen))


@pytest.mark.parametrize(
    ("matrix", "like"),
    [("YCgCo", "smpte170m"), ("bt2020c", "bt2020nc"), ("ICtCp", "smpte170m"), ("GBR", "smpte170m")],
)
def test_a_rare_colour_matrix_is_read_as_its_nearest(tmp_path, matrix, like):
    rare, usual = (
        encode(
            tmp_path / f"{name}.h264",
            options={"x264-params": f"colormatrix={name}"},
            frames=SMALL[:2],
        )
        for name in (matrix, like)
    )
    np.testing.assert_array_equal(images(open_video(rare)), plain_decode(usual))
