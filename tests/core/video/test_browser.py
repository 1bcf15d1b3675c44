"""Frames fetched in any order are those of a plain decode."""

import av
import cv2
import numpy as np
import pytest

from kcfcli.core.video import browser as browsing
from kcfcli.core.video import previews
from kcfcli.core.video.browser import Browser
from kcfcli.core.video.opening import open_video
from tests.running import wait_until
from tests.synthetic import texture, write_images

LENGTH, KEY_SPACING = 180, 60


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """H.264 with B-frames, of a texture that slides past."""
    path, image = tmp_path_factory.mktemp("browser") / "clip.mp4", texture(64 + LENGTH, 48, seed=0)
    options = {"g": str(KEY_SPACING), "sc_threshold": "0", "bf": "2"}
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, options, width=64, height=48)
        for number in range(LENGTH):
            frame = av.VideoFrame.from_ndarray(image[:, number : number + 64].copy(), "bgr24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("kind", ["video", "cut short", "images"])
def test_seeks_steps_and_changes_of_mind_give_the_right_frame(video, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(browsing, "MOST_CACHED", 16)
    if kind == "images":
        video = write_images(tmp_path, [picture.bgr for picture in open_video(video).pictures()])
    elif kind == "cut short":
        with av.open(video) as whole, av.open(video := tmp_path / "cut.mkv", "w") as cut:
            stream = cut.add_stream_from_template(whole.streams.video[0])
            for packet in (packet for packet in whole.demux() if packet.size):
                packet.stream = stream
                cut.mux(packet)
        video.write_bytes(video.read_bytes()[:-300])
    source, plain = open_video(video), list(open_video(video).pictures())
    jumps = np.random.default_rng(0).integers(0, len(plain), (12, 2)).tolist()
    steps = [(n, n) for n in [*range(130, 105, -1), *range(len(plain) - 25, len(plain)), 0]]
    with Browser(source, range(source.count()), threads=2) as browser:
        for given_up, number in jumps + steps:
            browser.get(given_up)
            browser.get(number)
            browser.wait()
            picture = browser.get(number)
            assert (picture.number, picture.time) == (number, plain[number].time)
            np.testing.assert_array_equal(picture.bgr, plain[number].bgr)


def test_frames_far_from_a_key_frame_have_previews(video, monkeypatch):
    monkeypatch.setattr(previews, "SLOW", 40 * 64 * 48)
    source, plain = open_video(video), [picture.bgr for picture in open_video(video).pictures()]
    with Browser(source, range(LENGTH), threads=1) as browser:
        browser.previews.thread.join()
        made = [number for number in range(LENGTH) if browser.previews.get(number)]
        assert made == [number for number in range(LENGTH) if number % KEY_SPACING > 40]
        assert browser.get(170) is None
        errors = [cv2.norm(browser.glimpse.bgr, np.ascontiguousarray(image)) for image in plain]
        assert (browser.glimpse.number, np.argmin(errors)) == (170, 170)
        browser.get(80)
        wait_until(lambda: browser.get(80))
        assert browser.glimpse.number == KEY_SPACING
