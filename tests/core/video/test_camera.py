"""No real camera is used: `StandIn` takes the place of OpenCV's device."""

import signal
import sys
import time

import cv2
import numpy as np
import pytest

from kcfcli.core.tracking.scores import overlaps
from kcfcli.core.video.camera import Camera
from tests.camera import BOX, INSTALL, StandIn
from tests.running import bbox, box_table, boxes_of, refusal, run, start, wait_until


def test_a_slow_reader_gets_the_newest_frame(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: device)
    device = StandIn()
    with Camera(0) as camera:
        pictures = camera.pictures()
        first = next(pictures)
        wait_until(lambda: device.given > 20)
        second = next(pictures)
    assert (first.number, first.time, second.number) == (0, 0, 1)
    assert StandIn.serial(second.bgr) >= 20
    assert second.time > 19 * StandIn.PERIOD
    assert device.is_released


def test_a_snapshot_becomes_frame_0(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", StandIn)
    with Camera(0) as camera:
        chosen = wait_until(lambda: StandIn.serial(camera.snapshot()) > 5 and [camera.snapshot()])
        time.sleep(3 * StandIn.PERIOD)
        np.testing.assert_array_equal(next(camera.pictures()).bgr, chosen[0])


def test_a_camera_that_stops_keeps_its_rows(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: StandIn(frames=10))
    result = run("track", "--camera", 0, bbox(BOX), status=3)
    assert 2 <= len(box_table(result.stdout)) <= 10
    assert "stopped giving pictures" in result.stderr


def test_no_camera_says_what_to_do(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: StandIn(frames=0))
    assert "record a video" in refusal("track", "--camera", 3, bbox(BOX))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_rows_come_as_they_are_made_and_outlive_ctrl_c(tmp_path):
    rows, film = tmp_path / "rows.csv", tmp_path / "film.mp4"
    with start(
        "track", "--camera=0", bbox(BOX), "-o", rows, "--render", film, setup=INSTALL
    ) as kcf:
        wait_until(lambda: rows.exists() and rows.read_text().count("\n") > 11)
        kcf.send_signal(signal.SIGINT)
        kcf.communicate()
    assert kcf.returncode == 130
    table = box_table(rows.read_text())
    assert table["frame"].tolist() == list(range(len(table)))
    assert table["time"].is_monotonic_increasing
    assert overlaps(boxes_of(table), np.array([BOX])).min() > 0.8
    assert cv2.VideoCapture(str(film)).get(cv2.CAP_PROP_FRAME_COUNT) >= 10
