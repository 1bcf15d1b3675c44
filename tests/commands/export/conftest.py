import numpy as np
import pytest

from tests.synthetic import write_video

# A cat that is covered, lost and found again, and a dog that walks out of the 160 x 120 frame.
BOXES = """frame,id,x,y,w,h,status,label
0,7,10.25,20.5,30,40,tracked,cat
1,7,12,20,30,40,interpolated,cat
2,7,14,20,30,40,lost,cat
3,7,16,20,30,40,tracked,cat
2,3,100,60,40,20,tracked,dog
3,3,110,60,40,20,tracked,dog
4,3,130,60,40,20,tracked,dog
"""


@pytest.fixture(scope="package")
def clip(tmp_path_factory):
    """Six frames. Frame n is grey at 40 n, with white where the dog is in frame 3."""
    frames = [np.full((120, 160, 3), 40 * number, np.uint8) for number in range(6)]
    frames[3][60:80, 110:150] = 255
    return write_video(tmp_path_factory.mktemp("export") / "clip.mkv", frames)


@pytest.fixture(scope="package")
def boxes(clip):
    path = clip.with_name("boxes.csv")
    path.write_text(BOXES)
    return path


@pytest.fixture(scope="package")
def present():
    """Return frame, id, label and box of each row that isn't lost, cut to the frame or not."""

    def rows(is_cut):
        cells = [line.split(",") for line in BOXES.splitlines()[1:] if "lost" not in line]
        return sorted(
            (
                int(n),
                int(id),
                label,
                float(x),
                float(y),
                min(float(w), 160 - float(x) * is_cut),
                float(h),
            )
            for n, id, x, y, w, h, _, label in cells
        )

    return rows
