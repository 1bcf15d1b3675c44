import json
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import yaml

from kcfcli.core.formats.boxes import read_boxes, read_marks
from kcfcli.core.video.opening import open_video
from kcfcli.core.view.drawing import COLOURS, GUTTER
from kcfcli.core.view.strips import TEXT_HEIGHT, TILE_HEIGHT
from tests.running import box_table, refusal, run
from tests.synthetic import write_images, write_video

NAMES = ['../<a> & "b"', "no: [x] #y", "yes", "A", "a", "-rf", "con"]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def shade(path):
    return round(np.median(cv2.imread(str(path))) / 40)


@pytest.mark.parametrize("format", ["cvat", "coco", "yolo", "mot"])
def test_an_export_reads_back_the_same(clip, boxes, present, tmp_path, format):
    run("export", clip, boxes, "--to", format, "-o", "out")
    rows = sorted(
        (frame, {"cat": 7, "dog": 3}[e.label] if format == "yolo" else int(id), e.label, *e.box)
        for id, track in read_boxes(tmp_path / "out").tracks(clip).items()
        for frame, e in track.items()
        if e.is_present
    )
    expected = present(is_cut=format in ("coco", "yolo"))
    assert rows == [pytest.approx(row, abs=1e-3) for row in expected]
    assert run("score", boxes, "out", "--csv").stdout.splitlines()[-1].endswith(",1.0000")


def test_cvat_closes_each_stretch_and_gives_the_statuses_back(clip, boxes):
    run("export", clip, boxes, "--to", "cvat", "-o", "out.xml")
    tracks = ElementTree.parse("out.xml").findall("track")
    outside = [[box.get("frame") for box in track if box.get("outside") == "1"] for track in tracks]
    assert outside == [["2", "4"], ["5"]]
    cat = [mark for mark in read_marks(Path("out.xml")).marks_for(clip) if mark.id == "7"]
    assert [mark.status for mark in cat] == ["tracked", "interpolated", "lost", "tracked", "lost"]
    table = box_table(run("track", clip, "--bbox-file", "out.xml").stdout)
    assert set(zip(table["id"], table["label"], strict=True)) == {("7", "cat"), ("3", "dog")}


@pytest.mark.parametrize(
    ("format", "images"),
    [
        ("coco", {f"images/train/frame_00000{n}.jpg": n for n in (0, 2, 4)}),
        ("yolo", {f"images/train/frame_00000{n}.jpg": n for n in (0, 2, 4)}),
        ("crops", {f"{id}/frame_00000{n}.jpg": n for id, n in ((7, 0), (3, 2), (3, 4))}),
        ("mot", {f"img1/00000{n + 1}.jpg": n for n in range(6)}),
    ],
)
def test_each_image_is_its_own_frame(clip, boxes, tmp_path, format, images):
    run("export", clip, boxes, "--to", format, "-o", "out", "--every", 1 + (format != "mot"))
    found = [name for name in files_in(tmp_path / "out") if name.endswith(".jpg")]
    assert {name: shade(tmp_path / "out" / name) for name in found} == images


def test_a_crop_is_the_box(clip, boxes):
    run("export", clip, boxes, "--to", "crops", "-o", "out")
    crop = cv2.imread("out/3/frame_000003.jpg")
    assert crop.shape == (20, 40, 3)
    assert crop.min() > 240
    assert cv2.imread("out/3/frame_000004.jpg").shape == (20, 30, 3)


def test_far_frames_of_a_long_video_are_the_right_ones(tmp_path):
    frames = (np.full((32, 32, 3), 40 * (n % 7), np.uint8) for n in range(700))
    video = write_video(tmp_path / "long.mp4", frames)
    wanted = [1, 2, 30, 340, 699]
    (tmp_path / "b.csv").write_text("frame,x,y,w,h\n" + "".join(f"{n},0,0,9,9\n" for n in wanted))
    run("export", video, "b.csv", "--to", "crops", "-o", "out")
    assert [shade(f"out/1/frame_{n:06}.jpg") for n in wanted] == [n % 7 for n in wanted]


def test_mot_has_class_and_visibility(clip, boxes, tmp_path):
    run("export", clip, boxes, "--to", "mot", "--no-images", "-o", "out.zip")
    with zipfile.ZipFile("out.zip") as archive:
        assert archive.namelist() == ["gt/gt.txt", "gt/labels.txt", "seqinfo.ini"]
        assert archive.read("gt/labels.txt") == b"cat\ndog\n"
        rows = archive.read("gt/gt.txt").decode().splitlines()
    assert rows[:2] == ["1,7,10.25,20.50,30.00,40.00,1,1,1", "2,7,12.00,20.00,30.00,40.00,1,1,0"]
    assert rows[-1] == "5,3,130.00,60.00,40.00,20.00,1,2,0.75"


def test_strips_have_a_row_of_each_targets_own_crops(clip, boxes):
    run("export", clip, boxes, "--to", "strips", "-o", "out.png")
    middle = TEXT_HEIGHT + GUTTER + TILE_HEIGHT // 2
    cat, dog = (row[middle, :, 0] for row in np.vsplit(cv2.imread("out.png"), 2))
    assert cat[GUTTER + 42 :: 84 + GUTTER][:4] == pytest.approx([0, 40, 120, 255], abs=3)
    assert dog[GUTTER + 84 :: 168 + GUTTER][:3] == pytest.approx([80, 255, 160], abs=3)


def test_the_video_shows_the_boxes_in_their_frames(clip, boxes, tmp_path):
    run("export", clip, boxes, "--to", "video", "-o", "out.mp4")
    edges = [picture.bgr[79, 135] for picture in open_video(tmp_path / "out.mp4").pictures()]
    has_dog = [np.abs(edge - np.array(COLOURS[1])).max() < 70 for edge in edges]
    assert has_dog == [False, False, True, True, True, False]


def test_names_stay_text(clip, tmp_path):
    cells = ['"' + name.replace('"', '""') + '"' for name in NAMES]
    rows = "".join(f"0,{cell},1,1,9,9,{cell}\n" for cell in cells)
    (tmp_path / "b.csv").write_text("frame,id,x,y,w,h,label\n" + rows)
    for format in ("cvat", "coco", "yolo", "crops"):
        run("export", clip, "b.csv", "--to", format, "-o", format)
    for format in ("cvat", "coco"):
        tracks = read_boxes(tmp_path / format).tracks(clip)
        assert [(id, track[0].label) for id, track in tracks.items()] == [(n, n) for n in NAMES]
    names = yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())["names"]
    assert names == dict(enumerate(sorted(NAMES)))
    folders = {name.split("/")[0].lower() for name in files_in(tmp_path / "crops")}
    assert folders == {"____a_____b_", "no___x___y", "yes", "a", "a_2", "_rf", "con_2"}


def test_an_image_folders_frames_keep_their_names(tmp_path):
    write_images(tmp_path / "frames", [np.zeros((40, 40), np.uint8)] * 3, "cam{}.png")
    (tmp_path / "b.csv").write_text("frame,x,y,w,h\n1,1,1,9,9\n")
    run("export", "frames", "b.csv", "--to", "coco", "--label", "cell", "-o", "out")
    contents = json.loads((tmp_path / "out/annotations/instances_train.json").read_text())
    assert [image["file_name"] for image in contents["images"]] == ["cam2.jpg"]
    assert read_boxes(tmp_path / "out").tracks(tmp_path / "frames")["1"][1].label == "cell"


@pytest.mark.parametrize(
    ("row", "arguments", "status", "cause"),
    [
        ("6,1,1,9,9,", "--to coco -o out", 1, "last frame of .* is 5"),
        ("0,500,1,9,9,", "--to coco -o out", 1, "never inside"),
        ("0,.1,.1,.5,.5,", "--to yolo -o out", 1, "not shares"),
        ("0,1,1,9,9,lost", "--to cvat -o out.xml", 1, "nothing to export"),
        ("0,1,1,9,9,", "--to yolo -o .", 1, "is there already"),
        ("0,1,1,9,9,", "--to coco -o out.json", 2, "a folder or NAME.zip"),
        ("0,1,1,9,9,", "--to strips -o out", 2, "NAME.png"),
        ("0,1,1,9,9,", "--to mot --every 2 -o out", 2, "--every serves"),
    ],
)
def test_a_refusal_leaves_nothing(clip, tmp_path, row, arguments, status, cause):
    (tmp_path / "b.csv").write_text(f"frame,x,y,w,h,status\n{row}\n")
    assert re.search(cause, refusal("export", clip, "b.csv", *arguments.split(), status=status))
    assert [path.name for path in tmp_path.iterdir()] == ["b.csv"]


def test_an_interrupted_export_leaves_nothing(clip, boxes, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("kcfcli.core.jobs.export._crop", interrupt)
    run("export", clip, boxes, "--to", "crops", "-o", "out", status=130)
    assert not any(tmp_path.iterdir())


def test_a_batch_gives_a_training_sets_boxes_to_the_video_that_it_names(clip, tmp_path):
    (tmp_path / "videos").mkdir()
    for name in ("walk", "run"):
        (tmp_path / f"videos/{name}.mkv").write_bytes(clip.read_bytes())
    (tmp_path / "walk_0.txt").write_text("0 0.5 0.5 0.25 0.25")
    run("batch", "videos", "--bbox-file", "walk_0.txt", "--only", "boxes", "-j1", "-o", "out")
    (result,) = tmp_path.glob("out/videos/*.boxes.csv")
    assert result.name == "walk.mkv.boxes.csv"
    assert read_boxes(result).by_frame(None)[0] == [(60, 45, 40, 30)]


@pytest.mark.parametrize(
    ("arguments", "counts"),
    [("yolo", "6 boxes for 5"), ("coco --every 2", "3 boxes for 3"), ("mot", "6 boxes for 5")],
)
def test_an_export_says_what_it_wrote(clip, boxes, arguments, counts):
    said = run("export", clip, boxes, "--to", *arguments.split(), "-o", "out").stderr
    assert said == f"kcf: Wrote {counts} of the video's 6 frames to out.\n"


def test_keyframes_make_a_training_set_only_if_no_target_is_left_unmarked(clip):
    keys = "frame,id,x,y,w,h,status\n0,cat,1,1,9,9,\n0,dog,20,1,9,9,\n4,dog,30,1,9,9,\n"
    Path("keys.csv").write_text(keys)
    arguments = "export", clip, "keys.csv", "--to", "yolo", "-o", "out"
    assert "id cat has none in frame 4" in refusal(*arguments)
    assert not Path("out").exists()
    Path("keys.csv").write_text(keys + "4,cat,1,1,9,9,lost\n")
    said = run(*arguments).stderr
    assert "run `kcf track --bbox-file`" in said
    assert "3 boxes for 2 of" in said
