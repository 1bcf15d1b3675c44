import random

import pytest

from kcfcli.core.errors import KcfError
from kcfcli.core.video.names import list_images, numbered_images
from kcfcli.core.video.opening import open_video

HASHES = [f"{random.Random(n).getrandbits(32):08x}" for n in range(30)]
WORDS = ["walk", "run", "jump", "sit"] * 8


def named(pattern, *columns):
    return [pattern.format(*row) for row in zip(*columns, strict=False)]


def times(start, step, count=30):
    return [round(start + n * step, 6) for n in range(count)]


def listed(folder, names):
    for name in names:
        (folder / name).touch()
    frames, others, doubt = list_images(folder)
    return [frame.name for frame in frames], others, doubt


@pytest.mark.parametrize(
    "names",
    [
        named("frame{}.png", range(8, 120)),
        named("frame-{}.png", [1, 2, 5, 10, 11, 300]),
        named("{}.png", times(5, 0.04)),
        named("{}.png", times(0, 0.25, 4)),
        named("t={:g}s.jpg", times(0, 0.125)),
        named("{:.2f}.png", times(9.5, 0.05)),
        named("{}.png", [1700000000.98, 1700000001.013, 1700000001.1, 1700000001.1251]),
        ["5,04.png", "5,2.png", "5,36.png", "6.png"],
        named("take2.{}.png", range(1, 30)),
        named("take2.{}.png", range(1, 30, 2)),
        named("shot.{:04}.png", range(990, 1010)),
        named("t{}.png", range(-12, 12)),
        named("t_{}.png", times(-1, 0.25)),
        named("{:04}_{}.png", range(30), HASHES),
        named("{}_{:04}.png", HASHES, range(30)),
        named("cam1_{}_{}.png", range(30), WORDS),
        named("{}_{}.png", WORDS, range(30)),
        named("{}_{:03}.png", [7, 3, 7, 1, 3, 1], range(6)),
        named("{}_{:03}.png", [8127, 311, 9004, 1200, 77], range(5)),
        named("{}_at_{}.png", range(30), times(0, 0.04)),
        ["0_start.png", *named("{}.png", range(1, 9)), "9_key.png", "10.png", "11_end.png"],
        named("{:03}.{}", range(30), ["jpg", "JPEG", "png"] * 10),
        [*named("{:03}.jpg", range(20)), *named("{:03}.png", range(20, 24))],
        named("12-{0[0]:02}-{0[1]:02}.jpg", (divmod(n, 60) for n in range(30, 90))),
        named("{0[0]}_{0[1]:03}.jpg", (divmod(n, 1000) for n in range(0, 3000, 40))),
        named("20240131_1200{0[0]:02}_{0[1]}.jpg", (divmod(n, 5) for n in range(30))),
        ["2024-01-31_23-59-58.jpg", "2024-01-31_23-59-59.jpg", "2024-02-01_00-00-01.jpg"],
    ],
    ids=lambda names: names[1],
)
def test_names_give_their_order(tmp_path, names):
    assert listed(tmp_path, names) == (names, [], None)


@pytest.mark.parametrize(
    "stray", ["cover.jpg", "1920x1080.png", "0003 (copy).png", "0003.jpg", "preview0.png"]
)
def test_a_stray_image_is_left_out(tmp_path, stray):
    names = named("{:04}.png", range(1, 9))
    assert listed(tmp_path, [*names, stray, "._0009.png"]) == (names, [stray], None)


@pytest.mark.parametrize(
    ("patterns", "cause"),
    [
        (["left{}.png", "right{}.png"], "left0.png and right0.png are of different"),
        (["{}.jpg", "{}.png"], "0.jpg and 0.png are of different"),
        (["{}.png", "{}_mask.png"], "0.png and 0_mask.png are of different"),
        (["cam1_{:03}.png", "cam2_{:03}.png"], "starts again from cam1_011.png to cam2_000.png"),
        (["t{}_c1.png", "t{}_c2.png"], "starts again"),
        (["12-00-{:02}_cam1.png", "12-00-{:02}_cam2.png"], "starts again"),
        (["{}.png", "0{}.png"], "have the same number"),
        (["31-01-2024_{}.png", "01-02-2024_{}.png"], "the day or the month"),
    ],
)
def test_two_readings_are_refused(tmp_path, patterns, cause):
    listed(tmp_path, [name for pattern in patterns for name in named(pattern, range(12))])
    with pytest.raises(KcfError, match=cause):
        open_video(tmp_path)
    assert len(numbered_images(tmp_path)) == 24  # so that a batch finds it, and reports the cause


def test_names_with_no_count_are_refused(tmp_path):
    assert "different sequences" in listed(tmp_path, named("{}.png", HASHES))[2]


@pytest.mark.parametrize("inner", ["img", "color", "img1"])
def test_a_benchmark_keeps_its_frames_in_a_subfolder(tmp_path, inner):
    (tmp_path / inner).mkdir()
    frames = [f"{inner}/v2_{end}" for end in ("9.JPG", "10.jpg", "100.jpg")]
    listed(tmp_path, [*frames, f"{inner}/mask9.png", "preview1.png"])
    assert numbered_images(tmp_path) == [tmp_path / name for name in frames]
