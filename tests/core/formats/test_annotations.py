"""Labels drawn in other tools, and the benchmarks' folders, as marks for tracking."""
# ruff: noqa: E501 (a document a line)

import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.boxes import read_boxes, read_marks
from kcfcli.core.formats.people import read_people
from kcfcli.core.tracking.box import Box, Mark
from kcfcli.core.video.arrays import Arrays
from tests.synthetic import write_images

FRAME = np.zeros((100, 200), np.uint8)
VIDEO = Arrays([FRAME])
BOX = Box(10, 20, 30, 40)
CORNERS = 'xtl="10" ytl="20" xbr="40" ybr="60"'
VOC = """<annotation><filename>{}</filename><size><width>{}</width><height>{}</height></size>
<object><name>cat</name><bndbox><xmin>10</xmin><ymin>20</ymin><xmax>40</xmax><ymax>60</ymax></bndbox>
<part><bndbox><xmin>1</xmin></bndbox></part></object></annotation>"""
YOLO = "0 0.125 0.4 0.15 0.4\n"


def coco(*images):
    return json.dumps({
        "categories": [{"id": 5, "name": "cat"}],
        "images": [{"id": n, "file_name": name} for n, name in enumerate(images)],
        "annotations": [{"image_id": n, "category_id": 5, "bbox": BOX} for n in range(len(images))],
    })  # fmt: skip


@pytest.fixture
def saved(tmp_path):
    def save(contents):
        for name, text in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path / next(iter(contents)).split("/")[0]

    return save


def marks(path, video=VIDEO):
    found = read_marks(path, start=3).marks_for(video)
    return [mark._replace(box=Box(*np.round(mark.box, 6))) for mark in found]


@pytest.mark.parametrize(
    "contents",
    [
        {"a.xml": f'<annotations><track id="1" label="cat"><box frame="12" {CORNERS}/></track></annotations>'},
        {"a.xml": f'<annotations><image id="0" name="frame_000012"><box label="cat" {CORNERS}/></image></annotations>'},
        {"a.xml": '<annotations><track id="1" label="cat"><polygon frame="12" points="10,20;40,30;20,60"/></track></annotations>'},
        {"a.xml": '<annotations><track id="1" label="cat"><box frame="12" xtl="5" ytl="25" xbr="45" ybr="55" rotation="90"/></track></annotations>'},
        {"a.xml": "\ufeff\n" + VOC.format("frame_000012.PNG", 200, 100)},
        {"set/Annotations/a.xml": VOC.format("frame_000012.jpg", 0, 0), "set/ImageSets/all.txt": "a"},
        {"a.json": coco("images\\frame_000012.jpg")},
        {"set/annotations/instances_val.json": coco("frame_000012"), "set/annotations/captions.json": "{}"},
        {"frame_000012.txt": YOLO, "classes.txt": "cat\n"},
        {"set/labels/val/frame_000012.txt": YOLO.strip() + " 0.9", "set/data.yaml": "names: [cat]"},
        {"set/obj_train_data/frame_000012.txt": YOLO, "set/obj_train_data/frame_000013.txt": "",
         "set/obj.names": "cat", "set/train.txt": "data/obj_train_data/frame_000012.png"},
        {"set/gt/gt.txt": "13,1,10,20,30,40,1,2,1", "set/gt/labels.txt": "dog\ncat\n"},
    ],
)  # fmt: skip
def test_each_format_gives_the_same_box(saved, contents):
    path = saved(contents)
    assert marks(path) == [Mark("1", 12, BOX, label="cat")]
    assert read_people(path, VIDEO).by_frame == {12: [pytest.approx(BOX)]}


def test_cvats_own_interpolation_is_left_to_the_tracker(saved):
    flags = ['keyframe="1"', 'keyframe="0"', 'keyframe="1" outside="1"']
    boxes = "".join(f'<box frame="{n}" {flag} {CORNERS}/>' for n, flag in enumerate(flags))
    path = saved({"a.xml": f'<annotations><track id="0">{boxes}</track></annotations>'})
    assert marks(path) == [Mark("0", 0, BOX), Mark("0", 2, BOX, "lost")]
    assert list(read_boxes(path).by_frame(VIDEO)) == [0, 1]


def test_an_image_with_no_number_holds_starting_boxes(saved):
    assert [mark[:2] for mark in marks(saved({"still.txt": YOLO * 2}))] == [("1", 3), ("2", 3)]


def test_an_image_folders_own_names_tell_the_frames(saved, tmp_path, caplog):
    path = saved({"0002.txt": YOLO})
    assert marks(path, write_images(tmp_path / "frames", [FRAME] * 3))[0][1:3] == (1, BOX)
    assert not caplog.text
    assert marks(path)[0].frame == 2
    assert "counting from 0" in caplog.text


def test_a_set_of_several_videos_gives_the_one_named(saved, tmp_path):
    path = saved({"a.json": coco("walk_0.jpg", "run_frame_0.jpg", "run_frame_2.jpg")})
    video = write_images(tmp_path / "run", [FRAME] * 3)
    assert [mark.frame for mark in marks(path, video)] == [0, 2]
    with pytest.raises(KcfError, match="several videos"):
        marks(path)


def test_labels_on_smaller_images_are_scaled(saved):
    assert marks(saved({"a.xml": VOC.format("a", 100, 50)}))[0].box == (20, 40, 60, 80)


def test_boxes_without_ids_are_linked_only_where_that_is_clear(saved):
    def labels(*xs):
        return "".join(f"0 {x} 0.5 0.02 0.1\n" for x in xs)

    path = saved({
        "set/frame_000000.txt": labels(0.1, 0.7), "set/frame_000010.txt": labels(0.8, 0.2),
        "set/frame_000020.txt": labels(0.48, 0.52),
    })  # fmt: skip
    assert [(m.id, m.frame, round(m.box.centre[0]), m.status) for m in marks(path)] == [
        *[("1", 0, 20, "tracked"), ("1", 10, 40, "tracked"), ("1", 20, 40, "lost")],
        *[("2", 0, 140, "tracked"), ("2", 10, 160, "tracked"), ("2", 20, 160, "lost")],
        *[("3", 20, 96, "tracked"), ("4", 20, 104, "tracked")],
    ]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"a.xml": VOC.format("a", 100, 100)}, "images of 100x100"),
        ({"a.xml": VOC.format("a", 200, 100)[:-5]}, "can't be read as XML"),
        ({"a.xml": '<annotations><track id="1"><box frame="0"/></track></annotations>'}, "'xtl' is missing"),
        ({"a.xml": '<annotations><track task_id="1"/><track task_id="2"/></annotations>'}, "several of CVAT's tasks"),
        ({"a.json": '{"images": [], "annotations": [{"image_id": 1}]}'}, "as COCO JSON"),
        ({"a.json": "[" * 100_000}, "as JSON"),
        ({"set/a0.txt": YOLO + "0 10 20 30 40"}, "line 2: a row of YOLO text"),
        ({"set/a0.txt": YOLO, "set/data.yaml": "names: [a"}, "should be YAML"),
        ({"set/notes.md": ""}, "is a folder"),
        ({"a.mat": "MATLAB"}, "MATLAB file"),
        ({"a.zip": "PK"}, "unpack"),
    ],
)  # fmt: skip
def test_a_fault_names_the_format_and_the_cause(saved, contents, cause):
    with pytest.raises(KcfError, match=cause):
        marks(saved(contents))


ODD = st.sampled_from(
    [None, -1, 0, 1.5, 1e999, 10**400, "", "x", "1", [], [1], [1, 2, 3, 4], {}, True]
)


@given(st.sampled_from(["images", "annotations", "categories"]), st.data())
def test_any_coco_file_gives_marks_or_a_message(tmp_path_factory, part, data):
    contents = json.loads(coco("0.jpg", "1.jpg"))
    keys = [*contents[part][0], "width", "height", "attributes", "track_id"]
    contents[part][0] |= data.draw(st.dictionaries(st.sampled_from(keys), ODD))
    path = tmp_path_factory.getbasetemp() / "odd.json"
    path.write_text(json.dumps(contents))
    with suppress(KcfError):
        assert all(mark.frame >= 0 and min(mark.box[2:]) > 0 for mark in marks(path))


def test_a_benchmarks_folder_gives_its_starting_boxes(saved):
    truth = "10,20,30,40\n1,1,5,5\n"
    two = saved({f"Jogging/groundtruth_rect.{n}.txt": truth for n in (1, 2)})
    assert marks(two) == [Mark("1", 3, BOX), Mark("2", 3, BOX)]
    second = saved({"Human4/groundtruth_rect.1.txt": "", "Human4/groundtruth_rect.2.txt": truth})
    assert marks(second) == [Mark("2", 3, BOX)]
    images = {f"David/img/{n}.jpg": "" for n in range(9)}
    assert marks(saved({"David/groundtruth_rect.txt": truth, **images})) == [Mark("1", 7, BOX)]


def test_planning_with_box_files_loads_no_numpy():
    program = "import sys, kcfcli.core.formats.boxes; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
