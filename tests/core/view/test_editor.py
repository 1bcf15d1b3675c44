"""`kcf edit` on a virtual screen, and what it refuses before it opens a window."""

import json
import threading

import numpy as np
import pytest

from kcfcli.core.formats.boxes import read_marks
from kcfcli.core.tracking.box import Box, Mark
from kcfcli.core.tracking.scores import overlaps
from tests.running import box_table, refusal, run, wait_until
from tests.synthetic import Scene, line, write_video
from tests.windows import using

LENGTH, ZOOM = 40, 2  # Small frames are shown enlarged.
PATHS = [line((30, 30, 50, 50), (2, 0)), line((220, 140, 50, 60), (-2, 0), range(30, LENGTH))]
SCENE = Scene(320, 220, LENGTH, PATHS)
FIRST, SECOND = SCENE.boxes(0), SCENE.boxes(1)
# Prints the status line and the boxes drawn, whenever either changes.
TELL = """
import json
from kcfcli.core.view.window import Window
show, say, seen = Window.show, Window.say, {}
def showing(window, image, results):
    show(window, image, results)
    seen["results"] = results
def saying(window, status, **options):
    say(window, status, **options)
    if seen.get("told") != (told := json.dumps([status, seen.get("results")])):
        print(seen.update(told=told) or told, flush=True)
Window.show, Window.say = showing, saying
"""


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("editor") / "clip.mkv", SCENE, fps=100)


class Screen:
    """All that the window has shown."""

    def __init__(self, process):
        self.views = [("", {})]
        lines = map(json.loads, process.stdout)
        threading.Thread(target=lambda: [*map(self.views.append, lines)], daemon=True).start()

    def wait_for(self, *words):
        wait_until(lambda: all(word in self.views[-1][0] for word in words), seconds=60)
        return self.views[-1][1]


def marks_in(path):
    return list(read_marks(path).marks_for(None))


def test_a_correction_an_undo_and_a_replay(screen, clip, tmp_path):
    keys = tmp_path / "keys.csv"
    with using(screen, clip, keys, command="edit", setup=TELL) as user:
        shown = Screen(user.process)
        user.drag(ZOOM * FIRST[0])
        user.drag(ZOOM * SECOND[0])
        user.press("Tab", "shift+Right")
        tracked = shown.wait_for("Frame 10 ", " at ", "1: tracked", "and tracked")
        started = marks_in(keys)
        assert started == [Mark("1", 0, Box(*FIRST[0])), Mark("2", 0, Box(*SECOND[0]))]

        user.drag(ZOOM * SECOND[10])  # Though it covers target 2, it corrects the chosen one.
        assert shown.wait_for("1: keyframe")["1"][0] == SECOND[10].tolist()
        assert marks_in(keys) == [started[0], Mark("1", 10, Box(*SECOND[10])), started[1]]
        user.press("Home", "ctrl+z")
        assert shown.wait_for("Frame 10 ", "1: tracked", "and tracked") == tracked
        assert marks_in(keys) == started

        x, y, w, h = FIRST[10]
        user.drag(ZOOM * FIRST[10] + (-6, 0, 6, 4), holding="shift")
        user.drag(ZOOM * np.array([x + 20, y + 20, 3, 2]))  # moves it 3 right and 2 up
        user.drag((ZOOM * (x + w + 3) - 1, ZOOM * (y - 2) + 1, -6, -4))  # its top right corner
        user.press("ctrl+z", "ctrl+y", "r")
        user.type("Ann, q")
        user.press("c")
        user.type("person")
        shown.wait_for("Ann, q: keyframe", "and tracked")
        corrected = Mark("Ann, q", 10, Box(x, y, w, h), label="person")

        user.press("shift+Right", "d")
        shown.wait_for("2: ")
        user.press("g")
        user.type("30")
        user.press("e", "Home")
        shown.wait_for("Frame 0 ", " at ", "and tracked")
        replay = len(shown.views) - 1
        user.press("space")
        shown.wait_for(f"Frame {LENGTH - 1} ", " at ")
        user.process.kill()
    assert marks_in(keys)[1:] == [corrected, started[1], Mark("2", 30, started[1].box, "lost")]

    table = box_table(run("track", clip, "--bbox-file", keys).stdout)
    table = table.query("id != '2' or frame < 30")
    views = {int(status.split()[1]): seen for status, seen in shown.views[replay:]}
    on_screen = [
        [frame, id, *np.round(box, 2), round(score, 4), status]
        for frame, seen in views.items()
        for id, (box, score, status) in seen.items()
    ]
    assert on_screen == table.drop(columns=["time", "label"]).to_numpy().tolist()
    assert overlaps(np.array([seen["Ann, q"][0] for seen in views.values()]), FIRST).min() > 0.7


def test_a_box_can_be_named_as_soon_as_it_is_drawn(screen, clip, tmp_path):
    keys = tmp_path / "keys.csv"
    with using(screen, clip, keys, command="edit") as user:
        for box, key, answer in (FIRST[0], "r", "Ann"), (SECOND[0], "c", "dog"):
            user.drag(ZOOM * box)
            user.press(key)
            user.type(answer)
        user.press("q")
        user.result()
    assert [(mark.id, mark.label) for mark in marks_in(keys)] == [("Ann", ""), ("1", "dog")]


def test_other_boxes_start_a_file_and_deleting_every_target_leaves_one_that_opens(
    screen, clip, tmp_path
):
    keys, boxes = tmp_path / "keys.csv", tmp_path / "boxes.csv"
    boxes.write_text(text := "id,frame,x,y,w,h,note\ncar,5,40,30,50,50,mine\n")
    with using(screen, clip, keys, "--from", boxes, command="edit", setup=TELL) as user:
        shown = Screen(user.process)
        shown.wait_for("Frame 5 ")
        assert marks_in(keys) == [Mark("car", 5, Box(40, 30, 50, 50))]
        user.press("x")
        shown.wait_for("Choose a target first")
        user.click(20, ZOOM * 220 + 30)  # its lane
        user.press("x", "q")
        assert user.process.wait(60) == 0
    assert (keys.read_text(), boxes.read_text()) == ("id,label,frame,x,y,w,h,status\n", text)


@pytest.mark.parametrize(
    ("name", "text", "cause", "status"),
    [
        ("keys.xml", "<annotations/>", "saved as CSV", 2),
        ("keys.csv", "frame,x,y,w,h,score\n0,1,1,9,9,1\n", "would lose its column score", 1),
        ("keys.csv", "video,x,y,w,h\nother.mp4,1,1,9,9\n", "would lose its column video", 1),
        ("keys.txt", "1,1,9,9\n2,1,9,9\n", "would lose its format", 1),
        ("keys.csv", "frame,x,y,w,h\n99,1,1,9,9\n", "ends before frame 99", 1),
        ("keys.csv", "x,y,w,h\n900,1,9,9\n", "outside the 320x220 frame", 2),
    ],
)
def test_a_file_that_cannot_be_edited_is_refused_untouched(
    clip, tmp_path, name, text, cause, status
):
    pytest.importorskip("tkinter")
    (tmp_path / name).write_text(text)
    assert cause in refusal("edit", clip, tmp_path / name, status=status)
    assert (tmp_path / name).read_text() == text
