import av
import cv2
import numpy as np
import pytest

from scripts.make_samples import MOTIONS, write_dataset
from tests.synthetic import Scene, line, moving_scene, write_video


def test_the_true_homography_maps_one_frame_onto_the_next():
    scene = Scene(camera=2)
    before, after = scene.frame(6), scene.frame(7).astype(float)
    warped = cv2.warpPerspective(before, scene.homography(7), (scene.width, scene.height))
    inside = np.s_[10:-10, 10:-10]
    assert np.abs(warped - after)[inside].mean() < np.abs(before - after)[inside].mean() / 4


def test_an_object_fills_its_box_unless_hidden():
    scene = Scene(paths=[line((10, 20, 30, 40), (5, 2), hidden=[3])])
    rows, columns = np.nonzero((scene.frame(2) != Scene().frame(2)).any(axis=2))
    assert (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1) == (20, 24, 30, 40)
    assert scene.boxes()[2].tolist() == [20, 24, 30, 40]
    assert np.array_equal(scene.frame(3), Scene().frame(3))


@pytest.mark.parametrize("motion", MOTIONS)
def test_objects_stay_in_view(motion):
    boxes = moving_scene(motion, 96, 160, 500).boxes()
    assert (boxes[:, :2] >= 0).all()
    assert (boxes[:, :2] + boxes[:, 2:] <= (96, 160)).all()


@pytest.mark.parametrize(("suffix", "error"), [(".mkv", 0), (".mp4", 6), (".avi", 6)])
def test_videos_decode_to_their_frames(tmp_path, suffix, error):
    scene = moving_scene("slide", 65, 49, 5)
    with av.open(write_video(tmp_path / f"clip{suffix}", scene)) as container:
        frames = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
    assert np.abs(np.array(frames, float) - list(scene)).mean() <= error


def test_a_dataset_has_classes_in_folders_and_answers_beside_each_clip(tmp_path):
    clips = write_dataset(tmp_path, 1, 64, 48, 3)
    assert [clip.parent.name for clip in clips] == ["slide", "bounce", "circle"]
    truth = np.loadtxt(tmp_path / "slide/slide1.truth.txt", delimiter=",")
    assert np.array_equal(np.loadtxt(tmp_path / "slide/slide1.bbox.txt", delimiter=","), truth[0])
    assert np.loadtxt(tmp_path / "slide/slide1.homographies.txt").shape == (2, 10)
