"""Times for -S and -E, --fps on a variable rate, and pixels that aren't square."""

from datetime import timedelta
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import kcfcli
from kcfcli.core.errors import OptionError
from kcfcli.core.jobs.sampling import Sampler
from kcfcli.core.jobs.settings import Frames, Sampling, Seconds, position
from kcfcli.core.video.opening import open_video
from tests.encoded import FRAMES, encode
from tests.running import box_table, refusal, run
from tests.synthetic import write_images, write_video

BOX = "--bbox=40,30,30,30"


@pytest.fixture(scope="module")
def unsteady(tmp_path_factory):
    """Two seconds at 25 frames a second, then from frame 50 on two at 5."""
    path = tmp_path_factory.mktemp("unsteady") / "clip.mkv"
    return encode(path, slots=[*range(50), *range(50, 100, 5)])


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("12.5s", 12.5), ("12,5 S", 12.5), ("500ms", 0.5), ("1:30", 90), ("1:02:30.5", 3750.5)],
)
def test_a_time_is_read(text, seconds):
    assert position(text, "-S") == Seconds(seconds)


@pytest.mark.parametrize("given", ["12.5", "1:5", "1:60", "-3s", "nans", "", 12.5, True, None])
def test_what_is_neither_frame_nor_time_is_refused(given):
    with pytest.raises(OptionError, match="a time such as"):
        position(given, "-S")


@pytest.mark.parametrize(
    ("start", "end", "frames"),
    [("1.96s", "0:02.4", [49, 50, 51, 52]), ("2.1s", "52", [51, 52]), ("58", "9:00", [58, 59])],
)
def test_track_takes_times(unsteady, start, end, frames):
    rows = box_table(run("track", unsteady, BOX, "-S", start, "-E", end).stdout)
    assert rows["frame"].tolist() == frames


def test_the_api_takes_times(unsteady):
    rows = kcfcli.track(unsteady, (40, 30, 30, 30), start="2.1s", end=timedelta(seconds=2.5))
    assert rows["frame"].tolist() == [51, 52]
    by_time, by_number = (
        np.vstack(list(kcfcli.trajectories(unsteady, start=start, end=end, length=3, levels=1)))
        for start, end in [("1.8s", "2s"), (np.int64(45), 50)]
    )
    np.testing.assert_array_equal(by_time, by_number)


def test_a_batch_finds_the_time_in_each_video(tmp_path):
    (tmp_path / "in").mkdir()
    encode(tmp_path / "in/quick.mkv", frames=FRAMES[:12])
    encode(tmp_path / "in/slow.mkv", frames=FRAMES[:12], slots=range(0, 24, 2))
    times = "-S", "0.24s", "-E", "0.32s"
    run("batch", tmp_path / "in", "-o", tmp_path / "out", BOX, "--only", "boxes", "-j", 1, *times)
    tables = sorted((tmp_path / "out").rglob("*.boxes.csv"))
    assert [box_table(path.read_text())["frame"].tolist() for path in tables] == [[6, 7, 8], [3, 4]]


def test_times_that_hold_no_frame_are_refused(unsteady, tmp_path):
    assert "at 3.80s" in refusal("track", unsteady, BOX, "-S", "1:30", "-E", "2:00")
    assert "no frame" in refusal("track", unsteady, BOX, "-S", "2.1s", "-E", "2.15s", status=2)
    assert "before -S" in refusal("track", unsteady, BOX, "-S", "2s", "-E", "1s", status=2)
    assert "frame numbers" in refusal("track", write_images(tmp_path, FRAMES[:2]), BOX, "-S", "0s")


def test_a_huge_end_is_the_last_frame(unsteady):
    for end in ("9" * 30, "9" * 400 + "s"):
        assert len(box_table(run("track", unsteady, BOX, "-S", 58, "-E", end).stdout)) == 2
    assert "only 2" in run("trajectories", unsteady, "-S", 58, "-E", "9" * 30).stderr


def kept(path, fps, start=0):
    source = open_video(path)
    sampler = Sampler(source, Frames(start), Sampling(fps=fps))
    numbers = [n for n in range(start, source.count()) if sampler.keeps(n)]
    assert sampler.count(source.count() - start) == len(numbers)
    return numbers


def test_fps_follows_a_variable_rate(unsteady):
    assert kept(unsteady, 5) == [*range(0, 50, 5), *range(50, 60)]
    assert kept(unsteady, 2.5, start=40) == [40, *range(50, 60, 2)]
    assert kept(unsteady, 25) == list(range(60))


def test_fps_is_not_misled_by_rounded_times(tmp_path):
    path = write_video(tmp_path / "clip.mkv", FRAMES[:30], fps=30)
    assert kept(path, 15, start=1) == list(range(1, 30, 2))
    assert kept(path, 30) == list(range(30))


def test_pixels_that_are_not_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    path = encode(tmp_path / "wide.mp4", frames=FRAMES[:1], prepare=widen)
    result = run("track", path, BOX, "--render", tmp_path / "out.mp4")
    assert "stored 128x96" in result.stderr
    with av.open(tmp_path / "out.mp4") as container:
        assert float(container.streams.video[0].display_aspect_ratio) == 2
    run("track", path, BOX, "--render", tmp_path / "out.png")
    height, width, _ = cv2.imread(str(tmp_path / "out.png")).shape
    assert width / height == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("method", ["orb", "sift"])
def test_keypoints_in_a_frame_one_pixel_wide(tmp_path, method):
    path = write_images(tmp_path, [frame[:16, :1] for frame in FRAMES[:3]])
    assert run("trajectories", path, "-N", 1, "-s", 1, "--keypoints", method).stdout == ""
