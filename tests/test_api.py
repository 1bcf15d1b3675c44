import numpy as np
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
    expected = kcfcli.track(clip, [BOX, other], end=4)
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
        (lambda: kcfcli.trajectories(SCENE, length=0), "-L"),
        (lambda: list(kcfcli.trajectories(iter(SCENE), frame_count=7)), "frame_count is 7"),
        (lambda: kcfcli.track(SCENE, (1, 2, 3)), "four numbers"),
        (lambda: kcfcli.track(SCENE, []), "four numbers"),
        (lambda: kcfcli.track(SCENE, BOX, threads=0), "threads"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(kcfcli.KcfError, match=cause):
        call()


def test_an_empty_result_is_explained(clip, caplog):
    assert list(kcfcli.trajectories(clip, end=5)) == []
    assert "needs 16 frames" in caplog.text


def test_every_public_name_resolves():
    assert all(getattr(kcfcli, name) for name in dir(kcfcli))
    with pytest.raises(AttributeError):
        _ = kcfcli.nothing
