"""The real windows, on a virtual screen, driven with real pointer and key events."""

import re
import signal
import subprocess
import sys
import time
from fractions import Fraction

import numpy as np
import pytest

from kcfcli.core.tracking.scores import overlaps
from tests import camera
from tests.encoded import FRAMES, encode
from tests.running import bbox, box_table, boxes_of, run, start, wait_until
from tests.synthetic import Scene, line, write_video
from tests.windows import using

SCENE = Scene(320, 240, 40, [line((30, 30, 50, 50), (2, 0)), line((220, 150, 50, 60), (-2, 0))])
FIRST, SECOND = SCENE.boxes(0), SCENE.boxes(1)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("windows") / "clip.mkv", SCENE, fps=2)


def assert_follows(table, id, truth):
    rows = table[table["id"] == id]
    assert overlaps(boxes_of(rows), truth[rows["frame"]]).min() > 0.7


def test_a_drag_gives_the_box_and_the_options_for_next_time(screen, clip):
    with using(screen, clip, "--select") as user:
        user.press("Return")  # nothing to confirm yet
        user.drag((100, 100, 40, 40))
        user.press("BackSpace", "shift+Right", "Right", "Right", "Left")
        user.drag((5, 5, 1, 1))  # a click
        user.drag(FIRST[11])
        user.drag(SECOND[11])
        user.press("Return")
        rows, messages = user.result()
    table = box_table(rows)
    assert boxes_of(table)[:2].tolist() == [FIRST[11].tolist(), SECOND[11].tolist()]
    assert table["frame"].tolist() == np.repeat(range(11, 40), 2).tolist()
    assert_follows(table, "1", FIRST)
    assert_follows(table, "2", SECOND)
    assert run("track", clip, *re.search("--bbox.*", messages)[0].split()).stdout == rows


def test_boxes_on_different_frames_are_printed_as_a_box_file(screen, clip, tmp_path):
    with using(screen, clip, "--select", "-E", 15) as user:
        user.drag(FIRST[0])
        user.press("shift+Right")
        user.drag(SECOND[10])
        user.press("Return")
        rows, messages = user.result()
    assert box_table(rows).groupby("id")["frame"].min().tolist() == [0, 10]
    (tmp_path / "boxes.csv").write_text("\n".join(re.findall("^(?:id|[12]),.*", messages, re.M)))
    assert run("track", clip, "--bbox-file", tmp_path / "boxes.csv", "-E", 15).stdout == rows


def test_a_large_frame_is_scaled_and_its_coordinates_stay_true(screen, tmp_path):
    clip = write_video(tmp_path / "large.avi", [np.zeros((600, 1800, 3), np.uint8)] * 2)
    with using(screen, clip, "--select") as user:
        user.drag((700, 100, 250, 80))  # shown at half size, and dragged past the edge
        user.press("Return")
        assert "--bbox 1400,200,400,160 -S 0" in user.result()[1]


def test_wide_pixels_are_shown_wide_and_boxes_count_stored_ones(screen, tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    clip = encode(tmp_path / "wide.mp4", frames=FRAMES[:2], prepare=widen)
    with using(screen, clip, "--select") as user:
        user.drag((160, 20, 60, 40))
        user.press("Return")
        assert "--bbox 80,20,30,40 -S 0" in user.result()[1]


def test_a_long_status_takes_more_lines(screen):
    program = """
from kcfcli.core.view.window import Window
with Window("status", (320, 240), (), (320, 240)) as window:
    for words in (1, 1, 30):
        window.say("word " * words)
        window.handle_events()
        print(window.root.winfo_reqheight())
"""
    heights = subprocess.check_output([sys.executable, "-c", program], env=screen).split()
    assert int(heights[2]) > int(heights[1])


def test_cancelling_writes_nothing(screen, clip, tmp_path):
    with using(screen, clip, "--select", "-o", tmp_path / "rows.csv") as user:
        user.drag(FIRST[0])
        user.press("Escape")
        user.result(status=130)
    assert not any(tmp_path.iterdir())


def test_show_pauses_corrects_the_chosen_target_adds_and_stops(screen, tmp_path):
    still = Scene(320, 240, 1, SCENE.paths).frame(0)
    clip = write_video(tmp_path / "still.avi", [still] * 600, fps=10)
    moved = (100, 150, 40, 40)
    with using(screen, clip, "--show", bbox(FIRST[0] + 15)) as user:
        user.press("space")
        user.drag((170, 20, 40, 40))  # The only target is chosen from the start.
        user.press("n")
        user.drag(SECOND[0] + 5)
        user.drag(moved)
        user.click(*SECOND[0][:2] + 20)
        user.drag(SECOND[0], holding="shift")
        time.sleep(1)  # ten frames, were it playing
        user.press("q")
        table = box_table(user.result()[0])
    last = table[table["frame"] == table["frame"].max()]
    assert last["id"].tolist() == ["1", "2", "3"]
    assert boxes_of(last).tolist() == [[170, 20, 40, 40], SECOND[0].tolist(), list(moved)]
    assert table["frame"].unique().tolist() == list(range(last["frame"].iloc[0] + 1))


def test_ctrl_c_keeps_the_rows_shown(screen, clip, tmp_path):
    tell_each_row = (
        "import os; from kcfcli.core.formats.box_writer import BoxWriter as B; write = B.write;"
        " B.write = lambda *arguments: (write(*arguments), os.write(1, b'row\\n'))"
    )
    options = "--show", bbox(FIRST[0]), "-o", tmp_path / "rows.csv"
    with using(screen, clip, *options, setup=tell_each_row) as user:
        assert [user.process.stdout.readline() for _ in range(2)] == ["row\n"] * 2
        user.process.send_signal(signal.SIGINT)
        user.result(status=130)
    assert 2 <= len(box_table((tmp_path / "rows.csv").read_text())) < 40


def test_a_camera_is_picked_from_and_shown(screen, tmp_path):
    rows = tmp_path / "rows.csv"
    with using(
        screen, "--camera=0", "--select", "--show", "-o", rows, setup=camera.INSTALL
    ) as user:
        user.drag(camera.BOX)
        user.press("Return")
        user.find("show")
        wait_until(lambda: rows.exists() and rows.read_text().count("\n") > 5)
        user.press("q")
        user.result()
    assert overlaps(boxes_of(box_table(rows.read_text())), np.array([camera.BOX])).min() > 0.8


@pytest.mark.parametrize("option", ["--select", "--show"])
@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ("import sys; sys.modules['_tkinter'] = None", "has no Tk"),
        ("import os; del os.environ['DISPLAY']", "Can't open a window"),
    ],
)
def test_without_a_window_the_message_says_what_to_do(screen, clip, option, setup, cause):
    with start("track", clip, option, env=screen, setup=setup) as process:
        rows, messages = process.communicate()
    assert (process.returncode, rows) == (1, "")
    assert cause in messages
    assert "--bbox" in messages
