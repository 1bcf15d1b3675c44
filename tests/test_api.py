import numpy as np
import pandas as pd
import pytest

import kcfcli
from tests.running import bbox, box_table, boxes_of, feature_rows, run
from tests.synthetic import grey_frames, small_scene, write_video

SCENE = small_scene()
BOX = tuple(SCENE.boxes()[0].round(1))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("api") / "clip.mkv", SCENE)


def test_track_gives_the_commands_table(clip):
    table = kcfcli.track(str(clip), BOX, method="classic")
    printed = box_table(run("track", clip, bbox(BOX), "--method", "classic").stdout)
    assert list(table) == list(printed)
    assert table["id"].tolist() == [1] * len(SCENE)
    assert table.attrs["status"] == "ok"
    np.testing.assert_allclose(boxes_of(table), boxes_of(printed), atol=0.0051)
    np.testing.assert_allclose(table["time"], printed["time"])


def test_track_takes_frames_and_boxes_in_several_forms(clip, tmp_path):
    other = (5, 5, 30, 30)
    (tmp_path / "boxes.csv").write_text("x,y,w,h\n{},{},{},{}\n5,5,30,30\n".format(*BOX))
    expected = kcfcli.track(clip, [BOX, other], end=4, online=True)
    assert expected["id"].tolist() == [1, 2] * 5
    for boxes in (np.array([BOX, other]), {"a": BOX, "b": other}, tmp_path / "boxes.csv"):
        table = kcfcli.track(iter(SCENE), boxes, end=4)
        np.testing.assert_array_equal(boxes_of(table), boxes_of(expected))
        assert table["time"].isna().all()


def test_trajectories_are_the_commands_rows(clip):
    blocks = list(kcfcli.trajectories(clip, start=1, length=10, stabilize=False))
    assert all(block.dtype == np.float32 and len(block) for block in blocks)
    printed = feature_rows(run("trajectories", clip, "-S1", "-L10", "--no-stabilize").stdout)
    np.testing.assert_allclose(np.vstack(blocks), printed, atol=6e-7)


def test_frames_in_one_reused_buffer_give_the_files_rows(clip):
    def reused():
        buffer = np.empty((SCENE.height, SCENE.width), np.uint8)
        for frame in grey_frames(SCENE):
            buffer[:] = frame
            yield buffer

    rows = np.vstack(list(kcfcli.trajectories(reused(), frame_count=len(SCENE))))
    np.testing.assert_array_equal(rows, np.vstack(list(kcfcli.trajectories(clip))))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: kcfcli.trajectories(iter(SCENE)), "give frame_count"),
        (lambda: kcfcli.trajectories("missing.mp4"), "missing.mp4"),
        (lambda: kcfcli.trajectories([]), "no frames"),
        (lambda: kcfcli.trajectories([np.zeros((64, 64))]), "uint8"),
        (lambda: kcfcli.trajectories(SCENE, length=0), "^`length` is 0"),
        (lambda: kcfcli.trajectories(SCENE, start=5, end=2), "^`end` 2 is before"),
        (lambda: list(kcfcli.trajectories(iter(SCENE), frame_count=7)), "frame_count is 7"),
        (lambda: kcfcli.track(SCENE, (1, 2, 3)), "four numbers"),
        (lambda: kcfcli.Tracker(SCENE.frame(0), BOX, scale_mode="x"), "^`scale_mode` is"),
        (lambda: kcfcli.track(SCENE, []), "four numbers"),
        (lambda: kcfcli.track(SCENE, BOX, threads=0), "threads"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(kcfcli.KcfError, match=cause):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: kcfcli.track(None, BOX),
        lambda: kcfcli.track("a\0.mp4", BOX),
        lambda: kcfcli.track(SCENE, None),
        lambda: kcfcli.track(SCENE, {"a": "1234"}),
        lambda: kcfcli.track(SCENE, (20, 20, 1e-30, 1e-30)),
        lambda: kcfcli.track(SCENE, (20, 20, 10**400, 5)),
        lambda: kcfcli.track(SCENE, BOX, start=1.5),
        lambda: kcfcli.track(SCENE, BOX, threads="2"),
        lambda: kcfcli.track(SCENE, BOX, metod="classic"),
        lambda: kcfcli.track(SCENE, BOX, method="classic", padding="2"),
        lambda: kcfcli.track(SCENE, BOX, method="classic", template_size=64.5),
        lambda: kcfcli.trajectories(SCENE, length=True),
        lambda: kcfcli.trajectories(SCENE, stabilize="no"),
        lambda: kcfcli.trajectories(SCENE, fps=[5]),
        lambda: kcfcli.trajectories(SCENE, inside=[BOX]),
        lambda: kcfcli.trajectories(SCENE, people=np.ones((2, 4))),
        lambda: kcfcli.trajectories(iter(SCENE), frame_count=-1),
        lambda: kcfcli.Tracker(None, BOX),
        lambda: kcfcli.Tracker(next(iter(SCENE)), BOX, speed=2),
    ],
)
def test_a_wrong_argument_is_an_option_error(call):
    with pytest.raises(kcfcli.OptionError):
        call()


def test_numpy_numbers_mean_what_plain_ones_do(clip):
    plain = {"length": 5, "start": 1, "end": 9, "max_side": 96, "fps": 25.0, "stabilize": False}
    numpy = {name: np.array(value)[()] for name, value in plain.items()} | {"end": np.float64(9)}
    rows, expected = (np.vstack(list(kcfcli.trajectories(clip, **each))) for each in (numpy, plain))
    np.testing.assert_array_equal(rows, expected)


def test_a_dataframe_serves_as_a_box_file(clip, tmp_path):
    keys = pd.DataFrame([(7.0, 2, *BOX, "=ball")], columns=[*["id", "frame"], *"xywh", "label"])
    table = kcfcli.track(clip, keys.set_index("frame"))
    assert table.iloc[0, :3].drop("time").tolist() == [2, 7]
    assert set(table["label"]) == {"=ball"}
    table.to_csv(tmp_path / "boxes.csv", index=False)
    printed = box_table(run("track", clip, "--bbox-file", tmp_path / "boxes.csv").stdout)
    assert set(printed["label"]) == {"'=ball"}
    rows, expected = (
        np.vstack(list(kcfcli.trajectories(clip, length=5, inside=boxes, people=boxes)))
        for boxes in (table, tmp_path / "boxes.csv")
    )
    np.testing.assert_array_equal(rows, expected)


def test_an_empty_result_is_explained(clip, caplog):
    assert list(kcfcli.trajectories(clip, end=5)) == []
    assert "needs 16 frames" in caplog.text


def test_every_public_name_resolves():
    assert all(getattr(kcfcli, name) for name in dir(kcfcli))
    with pytest.raises(AttributeError):
        _ = kcfcli.nothing
