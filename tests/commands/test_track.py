import cv2
import numpy as np
import pytest

from kcfcli.core.tracking.scores import overlaps
from tests.running import bbox, box_table, boxes_of, refusal, run
from tests.synthetic import Scene, line, texture, write_images, write_video

SCENE = Scene(200, 150, 30, [line((20, 20, 40, 40), (2, 0.5)), line((140, 95, 36, 44), (-2, 0))])
FIRST, SECOND = SCENE.boxes(0), SCENE.boxes(1)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("track") / "clip.mkv", SCENE)


def track(*arguments):
    return box_table(run("track", *arguments).stdout)


def assert_follows(table, truth):
    assert overlaps(boxes_of(table), truth[table["frame"]]).min() > 0.7
    assert set(table["status"]) == {"tracked"}


@pytest.mark.parametrize("method", ["adaptive", "classic"])
def test_two_targets_are_followed(clip, method):
    table = track(clip, bbox(FIRST[0]), bbox(SECOND[0]), "--method", method)
    assert table["frame"].tolist() == np.repeat(range(30), 2).tolist()
    np.testing.assert_allclose(table["time"], table["frame"] / 25)
    assert_follows(table[table["id"] == "1"], FIRST)
    assert_follows(table[table["id"] == "2"], SECOND)


def test_the_box_belongs_to_the_start_frame(clip):
    table = track(clip, bbox(FIRST[20]), "-S", 20, "-E", 24)
    assert table["frame"].tolist() == [20, 21, 22, 23, 24]
    assert_follows(table, FIRST)


def test_threads_and_the_kind_of_source_change_no_box(clip, tmp_path):
    options = bbox(FIRST[0]), "--box-format", "otb"
    expected = run("track", clip, *options, "--threads", 1).stdout
    assert len(expected.splitlines()) == 30
    assert run("track", clip, *options, "--threads", 3).stdout == expected
    write_images(tmp_path / "img", SCENE)
    assert run("track", tmp_path, *options).stdout == expected


def test_a_box_file_starts_late_and_corrects(clip, tmp_path):
    rows = [("a", 5, FIRST), ("b", 10, SECOND + 3), ("b", 15, SECOND), ("c", 99, FIRST)]
    lines = [f"{id},{n}," + ",".join(map(str, truth[min(n, 29)])) for id, n, truth in rows]
    (tmp_path / "boxes.csv").write_text("\n".join(["id,frame,x,y,w,h", *lines]))
    result = run("track", clip, "--bbox-file", tmp_path / "boxes.csv", "-o", tmp_path / "out.csv")
    assert result.stdout == ""
    assert "ends before frame 99, where id c" in result.stderr
    table = box_table((tmp_path / "out.csv").read_text())
    assert table.groupby("id")["frame"].min().to_dict() == {"a": 5, "b": 10}
    assert_follows(table.query("id == 'a'"), FIRST)
    assert_follows(table.query("id == 'b' and frame >= 15"), SECOND)
    assert "before -S 8" in refusal(
        "track", clip, "--bbox-file", tmp_path / "boxes.csv", "-S8", status=2
    )


@pytest.mark.parametrize("text", ["20 20 40 40", "(20, 20, 40, 40)", "20;20;40.0;4e1"])
def test_a_box_as_people_type_it(clip, text):
    assert boxes_of(track(clip, "--bbox", text, "-E", 0)).tolist() == [[20, 20, 40, 40]]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "one of --bbox"),
        ("--bbox 1,1,9,9 --select", 2, "one of --bbox"),
        ("--bbox 1,1,9,9 --camera 0", 2, "either VIDEO or --camera"),
        ("--bbox 1,2,3", 2, "not a box"),
        ("--bbox 1,2,0,4", 2, "not a box"),
        ("--bbox a,b,c,d", 2, "not a box"),
        ("--bbox 1,1,nan,9", 2, "not a box"),
        ("--bbox 0.1,0.2,0.3,0.3", 2, "give pixels"),
        ("--bbox 200,0,9,9", 2, "outside the 200x150 frame"),
        ("--bbox 1,1,9,9 --bbox 5,5,9,9 --box-format otb", 2, "one target"),
        ("--bbox 1,1,9,9 -S 5 -E 4", 2, "-E 4"),
        ("--bbox 1,1,9,9 -S -1", 2, "-S is -1"),
        ("--bbox 1,1,9,9 --padding 2", 2, "--method classic"),
        ("--bbox 1,1,9,9 --render out.gif", 2, ".mp4"),
        ("--bbox 1,1,9,9 -S 30", 1, "its last is 29"),
        ("--bbox 1,1,9,9 -S 30 --render out.png", 1, "its last is 29"),
        ("--bbox 1,1,9,9 --render missing/out.mp4", 1, "Can't write missing/out.mp4"),
        ("--bbox-file missing.csv", 1, "missing.csv"),
        ("--bbox 1,1,9,9 --start-image missing.png", 1, "missing.png"),
    ],
)
@pytest.mark.parametrize("output", ["out.csv", "-"])
def test_bad_input_leaves_no_output(clip, tmp_path, monkeypatch, arguments, status, cause, output):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal("track", clip, *arguments.split(), "-o", output, status=status)
    assert not any(tmp_path.iterdir())


def test_no_input_is_overwritten(clip, tmp_path):
    write_images(tmp_path / "img", [SCENE.frame(0)] * 2)
    for video, *output in [
        (clip, "--render", clip),
        (tmp_path, "--render", tmp_path / "img/0002.png"),
    ]:
        assert "is an input too" in refusal("track", video, bbox(FIRST[0]), *output, status=2)
    for _ in range(2):
        run("track", tmp_path, bbox(FIRST[0]), "--render", tmp_path / "sheet.png")


@pytest.mark.parametrize("scale", [0.5, 1, 1.7])
def test_a_still_starts_the_track_at_its_own_frame(clip, tmp_path, scale):
    still = cv2.resize(SCENE.frame(17), None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    still = cv2.convertScaleAbs(still, alpha=0.86, beta=16)  # as a player's limited range
    cv2.imwrite(str(tmp_path / "still.jpg"), still, [cv2.IMWRITE_JPEG_QUALITY, 60])
    table = track(clip, "--start-image", tmp_path / "still.jpg", bbox(FIRST[17] * scale))
    assert table["frame"][0] == 17
    np.testing.assert_allclose(boxes_of(table)[0], FIRST[17], atol=0.01)
    assert_follows(table, FIRST)


@pytest.mark.parametrize(
    "still", [texture(200, 150, seed=5), np.zeros((150, 200), np.uint8), texture(2, 2)]
)
def test_a_still_of_something_else_is_refused(clip, tmp_path, still):
    cv2.imwrite(str(tmp_path / "still.png"), still)
    assert "still.png" in refusal(
        "track", clip, "--start-image", tmp_path / "still.png", "--bbox=0,0,2,2"
    )


def test_a_half_size_jpeg_of_david(reference, tmp_path):
    david = reference / "data/tracking/David.mp4"
    capture = cv2.VideoCapture(str(david))
    frame = [capture.read()[1] for _ in range(201)][-1]
    cv2.imwrite(str(tmp_path / "still.jpg"), cv2.resize(frame, None, fx=0.5, fy=0.5))
    truth = np.loadtxt(david.with_suffix(".truth.txt"), delimiter=",")
    table = track(david, "--start-image", tmp_path / "still.jpg", bbox(truth[200] / 2), "-E", 210)
    assert table["frame"].tolist() == list(range(200, 211))
    np.testing.assert_allclose(boxes_of(table)[0], truth[200])


def test_its_own_rows_come_back_unchanged_on_any_number_of_threads(tmp_path):
    paths = [line((10, 20, 30, 30), (3, 0), range(12, 18)), line((120, 90, 30, 30), (5, 0))]
    video = write_video(tmp_path / "v.mkv", Scene(200, 150, 30, paths))
    boxes = [bbox(path(0)) for path in paths]
    first = run("track", video, *boxes, "--threads", 1)
    assert run("track", video, *boxes, "--threads", 3).stdout == first.stdout
    table = box_table(first.stdout)
    assert set(table["status"]) == {"tracked", "interpolated", "lost"}
    gone = table.query("id == '2' and status == 'lost'")["frame"].min()
    assert f"target 2: found in {gone} of 30 frames; lost in {gone}-29" in first.stderr
    (tmp_path / "rows.csv").write_text(first.stdout)
    again = run("track", video, "--bbox-file", tmp_path / "rows.csv")
    assert box_table(again.stdout).drop(columns="score").equals(table.drop(columns="score"))
    assert f"target 2: found in {gone} of {gone} frames." in again.stderr
