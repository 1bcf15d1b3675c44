import importlib.util

import numpy as np
import pytest

from kcfcli.core.formats.people import read_people
from kcfcli.core.people.detector import PACKAGES
from kcfcli.core.tracking.box import Box, Result
from kcfcli.core.tracking.scores import overlaps
from tests.running import refusal, run
from tests.synthetic import Scene, line, write_video

SCENE = Scene(200, 150, 20, [line((20, 30, 90, 100), (3, 0))], camera=1)


class KnowingDetector:
    """Gives the true box of a frame that it recognises, and one off the picture."""

    def __init__(self):
        self._numbers, self.seen = {frame.tobytes(): n for n, frame in enumerate(SCENE)}, []

    def detect(self, image, threshold):
        self.seen.append(self._numbers[image.tobytes()])
        boxes = Box(*SCENE.boxes()[self.seen[-1]]), Box(300, 0, 9, 9)
        return [Result(box, 0.9, "tracked") for box in boxes]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("people") / "clip.mkv", SCENE)


@pytest.fixture
def detector(monkeypatch):
    detector = KnowingDetector()
    monkeypatch.setattr("kcfcli.core.jobs.people.load_detector", lambda model: detector)
    return detector


def test_boxes_are_carried_between_detections(clip, detector, tmp_path):
    run("people", clip, "--detect-every", 8, "-o", tmp_path / "clip.bb", "--threads", 1)
    assert detector.seen == [0, 8, 16]
    boxes = np.array([box for (box,) in read_people(tmp_path / "clip.bb").by_frame.values()])
    assert overlaps(boxes, SCENE.boxes()).min() > 0.8
    threaded = run("people", clip, "--detect-every", 8, "--threads", 3)
    assert threaded.stdout == (tmp_path / "clip.bb").read_text()


def test_someone_first_detected_late_is_tracked_back(clip, detector, tmp_path):
    detect = detector.detect
    detector.detect = lambda *image: detect(*image) * (detector.seen != [0])
    run("people", clip, "--detect-every", 8, "-o", tmp_path / "clip.bb", "--threads", 1)
    none, *frames = read_people(tmp_path / "clip.bb").by_frame.values()
    assert none == []
    assert overlaps(np.array([box for (box,) in frames]), SCENE.boxes()[1:]).min() > 0.8


def test_auto_equals_the_file_that_people_writes(clip, detector, tmp_path):
    run("people", clip, "-o", tmp_path / "clip.bb")
    auto = run("trajectories", clip, "-H", "auto").stdout
    assert auto == run("trajectories", clip, "-H", tmp_path / "clip.bb").stdout
    assert auto != run("trajectories", clip).stdout


@pytest.mark.parametrize(
    "command", [["people"], ["trajectories", "-H", "auto"], ["batch", "-H", "auto"]]
)
def test_without_the_extra_the_message_says_what_to_do(clip, monkeypatch, command):
    monkeypatch.setattr("kcfcli.core.people.detector.PACKAGES", ("no_such_package",))
    assert 'pip install ".[people]"' in refusal(*command, clip, "--people-model", "any")


needs_extra = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, PACKAGES)), reason="needs the people extra"
)


@needs_extra
@pytest.mark.parametrize("command", [["people"], ["batch", "-H", "auto"]])
def test_a_folder_without_a_model_is_refused(clip, tmp_path, command):
    options = "--people-model", tmp_path, "-o", tmp_path / "out"
    assert "Can't load the detector" in refusal(*command, clip, *options)
    assert not any(tmp_path.iterdir())


@needs_extra
def test_batch_detects_people_as_the_single_command_does(reference, tmp_path):
    street, span = reference / "data/trajectories/street_480p.avi", ("-E", 17, "--max-side", 320)
    run("batch", street, "-H", "auto", *span, "-o", tmp_path)
    made = (tmp_path / "trajectories/street_480p.avi.features.txt").read_text()
    assert made == run("trajectories", street, "-H", "auto", *span).stdout
    assert made != run("trajectories", street, *span).stdout


@needs_extra
def test_the_real_detector_finds_what_walks_in_the_street(reference, tmp_path):
    """The camera is still, so the walkers are where a frame differs from the median frame."""
    from kcfcli.core.video.opening import open_video

    street = reference / "data/trajectories/street_480p.avi"
    run("people", street, "-o", tmp_path / "street.bb")
    people = read_people(tmp_path / "street.bb").by_frame
    greys = np.array([picture.grey for picture in open_video(street).pictures()])
    moving = np.abs(greys - np.median(greys, axis=0)) > 50
    covered = np.zeros_like(moving)
    for frame, boxes in people.items():
        for x, y, w, h in np.round(boxes).astype(int):
            covered[frame, y : y + h, x : x + w] = True
    assert len(people) == len(greys)
    assert covered[moving].mean() > 0.85
    assert covered.mean() < 0.1
