import av
import numpy as np
import pytest

from kcfcli.core.video.misread import was_misread
from tests.encoded import FRAMES, encode
from tests.synthetic import write_images


@pytest.mark.parametrize("degrees", [0, 90, 180])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_a_mirrored_video_was_misread_and_a_turned_one_was_not(tmp_path, degrees, is_mirrored):
    def turn(stream):
        stream.set_display_rotation(degrees, hflip=is_mirrored)

    path = encode(tmp_path / "v.mov", frames=FRAMES[:2], prepare=turn)
    assert was_misread(str(path), None) == is_mirrored


@pytest.mark.parametrize(("sides", "expected"), [((64, 32), False), ((32, 64), True)])
def test_only_a_main_stream_that_is_not_the_first_was_missed(tmp_path, sides, expected):
    with av.open(tmp_path / "v.avi", "w") as container:
        for stream in [container.add_stream("mpeg4", 25, width=n, height=n) for n in sides]:
            for image in FRAMES[:3]:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
            container.mux(stream.encode())
    assert was_misread(str(tmp_path / "v.avi"), None) == expected


def test_a_varying_rate_mattered_only_with_fps(tmp_path):
    steady = str(encode(tmp_path / "steady.mp4", frames=FRAMES[:8]))
    varying = str(encode(tmp_path / "varying.mp4", slots=[0, 1, 2, 3, 8, 13, 18, 23]))
    assert was_misread(varying, 10)
    assert not was_misread(varying, None)
    assert not was_misread(steady, 10)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_deep_images_were_misread(tmp_path, kind):
    write_images(tmp_path / "d", [image.astype(kind) for image in FRAMES[:2]])
    assert was_misread(str(tmp_path / "d"), None) == (kind == np.uint16)
