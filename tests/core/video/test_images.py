import os
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile

from kcfcli.core.errors import KcfError
from kcfcli.core.video import images
from kcfcli.core.video.names import stacks
from kcfcli.core.video.opening import open_video
from tests.synthetic import grey_frames, small_scene, write_images

COLOUR = np.array(list(small_scene(6)))
GREY = np.array(grey_frames(COLOUR))
GREY[:, :4, :4], GREY[:, :4, 4:8] = 0, 255


def greys(source, *span):
    return np.array([picture.grey for picture in source.pictures(*span)])


@pytest.mark.parametrize(
    ("name", "type", "gain", "offset"),
    [
        ("{}.png", "u2", 257, 0),
        ("{}.png", "u2", 16, 0),
        ("{}.pgm", "u2", 4, 0),
        ("{}.tif", "u2", 1, 0),
        ("{}.tif", "u2", 3, 29000),
        ("{}.tif", "i2", 8, -1000),
        ("{}.tif", "f4", 1 / 255, 0),
        ("{}.tif", "f4", 1, 0),
        ("{}.tif", "f8", 1e-7, -1e-5),
    ],
)
def test_deep_images_keep_their_contrast(tmp_path, name, type, gain, offset):
    frames = (GREY.astype(float) * gain + offset).astype(type)
    source = open_video(write_images(tmp_path, frames, name))
    np.testing.assert_allclose(greys(source).astype(int), GREY, atol=1)
    assert (source.notes, source.damage) == ([], None)


def test_one_scale_serves_the_whole_sequence_from_any_start(tmp_path):
    frames = [GREY[0].astype("u2") * gain for gain in (1, 16, 2, 4)]
    write_images(tmp_path, frames)
    for start in range(4):
        np.testing.assert_array_equal(
            greys(open_video(tmp_path), start), np.array(frames)[start:] >> 4
        )


@pytest.mark.parametrize(("type", "value"), [("u2", 65535), ("f4", np.nan), ("f4", np.inf)])
def test_a_bad_pixel_costs_no_contrast(tmp_path, type, value):
    frames = GREY.astype(type) * 4
    frames[:, -1, 50] = value
    source = open_video(write_images(tmp_path, frames, "{}.tif"))
    np.testing.assert_array_equal(greys(source)[:, :-1], GREY[:, :-1])


def test_clipping_between_the_frames_sampled_is_announced(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "SCALE_SAMPLES", 2)
    source = open_video(write_images(tmp_path, [GREY[0].astype("u2") * n for n in (1, 9, 9, 1)]))
    greys(source)
    assert source.notes == ["values outside 0 to 256 were clipped to fit 8 bits"]


RGB, DEEP = COLOUR[..., ::-1], GREY.astype("u2") * 16


def with_thumbnails(path):
    with tifffile.TiffWriter(path) as writer:
        for frame in GREY:
            writer.write(frame, metadata=None)
            writer.write(frame[::4, ::4], subfiletype=1, metadata=None)


@pytest.mark.parametrize(
    ("write", "frames"),
    [
        (lambda path: cv2.imwritemulti(str(path), list(COLOUR)), COLOUR),
        (lambda path: cv2.imwritemulti(str(path), list(DEEP)), GREY),
        (lambda path: tifffile.imwrite(path, RGB, compression="zlib"), COLOUR),
        (lambda path: tifffile.imwrite(path, DEEP, bigtiff=True, byteorder=">"), GREY),
        (lambda path: tifffile.imwrite(path, ~GREY, photometric="miniswhite", bigtiff=True), GREY),
        (lambda path: tifffile.imwrite(path, DEEP, imagej=True, truncate=True), GREY),
        (lambda path: tifffile.imwrite(path, GREY.astype("f2"), ome=False), GREY),
        (lambda path: tifffile.imwrite(path, GREY, ome=True), GREY),
        (
            lambda path: tifffile.imwrite(
                path, np.moveaxis(RGB, 3, 1).astype("u2") * 256, photometric="rgb", planarconfig=2
            ),
            COLOUR,
        ),
        (with_thumbnails, GREY),
    ],
)
def test_a_stack_is_a_video(tmp_path, write, frames):
    write(tmp_path / "stack.TIF")
    source = open_video(tmp_path / "stack.TIF")
    for start in (4, 0):
        read = [p.bgr if frames.ndim == 4 else p.grey for p in source.pictures(start)]
        np.testing.assert_array_equal(read, frames[start:])
    assert (source.count(), source.damage, source.notes) == (6, None, [])


def test_stacks_in_a_folder_are_joined_and_a_stray_image_is_named(tmp_path):
    tifffile.imwrite(tmp_path / "p9.tif", GREY[:5])
    tifffile.imwrite(tmp_path / "p10.tif", GREY[5])
    cv2.imwrite(str(tmp_path / "cover.png"), GREY[0])
    source = open_video(tmp_path)
    np.testing.assert_array_equal(greys(source), GREY)
    assert "cover.png" in source.notes[0]
    assert "2 files were joined" in source.notes[1]


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {}])
def test_a_stack_of_several_channels_is_refused(tmp_path, kind):
    tifffile.imwrite(tmp_path / "stack.tif", GREY.reshape(3, 2, 96, 128), **kind)
    with pytest.raises(KcfError, match="3 x 2 images"):
        open_video(tmp_path / "stack.tif")


def test_stacks_are_told_from_frames(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", GREY)
    tifffile.imwrite(tmp_path / "imagej.TIFF", GREY, imagej=True, truncate=True)
    tifffile.imwrite(tmp_path / "frame.tif", GREY[0])
    (tmp_path / "empty.tif").touch()
    assert stacks(tmp_path, (p.name for p in tmp_path.iterdir())) == ["imagej.TIFF", "stack.tif"]


def test_a_cut_stack_is_damaged(tmp_path):
    path = tmp_path / "stack.tif"
    cv2.imwritemulti(str(path), list(GREY))
    os.truncate(path, path.stat().st_size * 7 // 12)
    source = open_video(path)
    np.testing.assert_array_equal(greys(source), GREY[:3])
    assert "cut short" in source.damage


def test_an_unreadable_image_repeats_the_one_before_from_any_start(tmp_path):
    write_images(tmp_path, GREY[:5])
    for name in ("0003.png", "0004.png"):
        (tmp_path / name).write_bytes(b"")
    for start in range(4):
        source = open_video(tmp_path)
        np.testing.assert_array_equal(greys(source, start), GREY[[0, 1, 1, 1, 4]][start:])
        assert ".png can't be read" in source.damage


@pytest.mark.parametrize("name", ["0001.png", "0003.png", "0003.tif"])
def test_an_oversized_image_is_refused_from_its_header(tmp_path, name):
    write_images(tmp_path, GREY[:2])
    if name.endswith(".tif"):
        tifffile.imwrite(tmp_path / name, shape=(16000, 16000), dtype="u1")
    else:  # A header alone: decoding would call it damaged.
        chunk = b"IHDR" + struct.pack(">IIBBBBB", 16000, 16000, 8, 2, 0, 0, 0)
        header = b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk))
        (tmp_path / name).write_bytes(header)
    with pytest.raises(KcfError, match=f"{name}: its 16000x16000"):
        greys(open_video(tmp_path))
