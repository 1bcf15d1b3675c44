import csv
import io
import logging
from contextlib import suppress
from itertools import chain
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcfcli.core.errors import KcfError
from kcfcli.core.formats.box_writer import BoxWriter, marks_table
from kcfcli.core.formats.boxes import read_boxes, read_marks
from kcfcli.core.formats.people import people_line, read_people
from kcfcli.core.tracking.box import Box, Mark, Result

BOX = Box(10.5, 20, 30, 40)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("boxes") / "boxes.csv"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def written(kind, frames):
    stream = io.BytesIO()
    writer = BoxWriter(stream, kind, {id for results in frames for id in results})
    for number, results in enumerate(frames):
        writer.write(number, number / 4 or None, results)
    return stream.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "10.5,20,30,40",
        "10.5\t20\t30\t40\r\n1\t2\t3\t4\r\n",
        "  10.5   20 30 40\n",
        "10,5;20;30;40\n",
        "4,1,11.5,21,30,40,0.9,-1,-1,-1\n",
        "4 1 11.5 21 30 40 1 1 0.5\n5 1 9 9 9 9 0 7 1\n",
        "4,-1,11.5,21,30,40,0.9\n",
        "4,1,11.5,21,30,40,1,2\n",
        "<frame>,<id>,<bb_left>,<bb_top>,<bb_width>,<bb_height>\n4,1,11.5,21,30,40\n",
        "frame,id,x,y,w,h,conf,class,vis\n4,1,11.5,21,30,40,1,1,1\n",
        "Track ID,Frame #,xtl,ytl,xbr,ybr,angle,filename\n1,3,10.5,20,40.5,60,0,3.jpg\n",
        "10.5,20,40.5,25,35,60,12,50\n",
        "\ufeffX,Y,W,H\r\n\r\n10.5,20,30,40\r\n,,,\r\n",
        "My targets\n\nleft;top;width;height\n10,5;20;30;40\n",
        "y2, x2, y1, x1\n60, 40.5, 20, 10.5\n",
        "id,frame,x,y,w,h,status\n1.0,3.0,10.5,20,30,40,tracked\n",
    ],
)
def test_saved_forms_give_one_mark(saved, text):
    assert read_marks(saved(text), start=3).marks() == (Mark("1", 3, BOX),)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y,w,h\n1,1,5,5\n2,2,5,5\n", [("1", 0), ("2", 0)]),
        ("class,frame,x,y,w,h\ncat,4,1,1,5,5\ndog,9,2,2,5,5\n", [("1", 4), ("2", 9)]),
        ("frame,x,y,w,h\n4,1,1,5,5\n9,2,2,5,5\n", [("1", 4), ("1", 9)]),
        ("id,x,y,w,h\ncar,1,1,5,5\n'=a,2,2,5,5\n", [("car", 0), ("=a", 0)]),
        ("id,frame,x,y,w,h\na,,1,1,5,5\nb,2,1,1,5,5\na,7,2,2,5,5", [("a", 0), ("a", 7), ("b", 2)]),
    ],
)
def test_rows_become_targets_and_corrections(saved, text, expected):
    assert [mark[:2] for mark in read_marks(saved(text)).marks()] == expected


def test_our_own_csv_gives_back_its_boxes_and_statuses(saved):
    statuses = ["tracked", "interpolated", "lost", "tracked"]
    marks = [Mark("a", n, BOX._replace(x=n), status) for n, status in enumerate(statuses)]
    frames = [{"a": Result(mark.box, 0.5, mark.status)} for mark in marks]
    assert list(read_marks(saved(written("csv", frames))).marks()) == marks


@pytest.mark.parametrize("absent", [",,,,LOST", "nan,nan,nan,nan,", "0,0,0,0,tracked"])
def test_an_absent_target_borrows_its_nearest_box(saved, absent):
    text = f"id,frame,x,y,w,h,status\na,0,1,1,5,5\na,7,{absent}\na,9,2,2,5,5\nb,3,{absent}\n"
    assert read_marks(saved(text)).marks()[1:] == (
        Mark("a", 7, Box(2, 2, 5, 5), "lost"),
        Mark("a", 9, Box(2, 2, 5, 5)),
    )


def test_ground_truth_gives_its_first_row_and_says_so(saved, caplog):
    caplog.set_level(logging.INFO)
    assert len(read_marks(saved("1,1,5,5\nnan,nan,nan,nan\n")).marks()) == 1
    assert "only its first row" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no box"),
        ("x,y,w,h\n", "holds no box"),
        ("1,2,3\n", "line 1: .* has 3 cells"),
        ("1,2,3,4\n1,1,10,20,30,40,1,-1,-1,-1\n", "line 2: .* has 10 cells"),
        ("0,1,10,20,30,40,1,-1,-1,-1\n", "line 1: frame is 0, but MOTChallenge"),
        ("1,1,10,20,30,40\n", "add a header .* count from 0"),
        ("0 2 Car 0 0 -1.5 10 20 30 40 1 1 1 1 1 1 1\n", "KITTI"),
        ("0 .1 .1 .2 .1 .2 .2 .1 .2\n", "YOLO text with polygons"),
        ('<?xml version="1.0"?>\n<sequence name="a">\n</sequence>', "is XML"),
        ('{"shapes": []}', "is JSON"),
        ("time,x,y,w,h\n0.5,1,1,5,5\n", "column time seems to say when"),
        ("image,x,y,w,h\n7.png,1,1,5,5\n", "column image seems to say when"),
        ("frame_id,frame_no,x,y,w,h\n1,2,1,1,5,5\n", "both frame_id and frame_no"),
        ("frame,x,y,w,h\n0,1,1,5,5\n4,inf,1,5,5\n", "line 3: .* finite"),
        ("1,1,n/a,20,30,40,1,1,1\n", "line 1: value 3"),
        ("x,y,w,h,angle\n1,1,5,5,30\n", "turns the boxes"),
        ("x,y,w,h,status\n1,1,5,5,deleted\n", "line 2: status is 'deleted'"),
        ("x,y,w,h,visible\n1,1,5,5,partly\n", "line 2: visible is 'partly'"),
        ("cx,cy,w,h\n1,2,3,4\n", "line 1: the header names no box"),
        ("x,y,w,h\n1,2,wide,4\n", "line 2: w is 'wide'"),
        ("x,y,w,h\n1,2,3\n", "line 2: h is empty"),
        ("x1,y1,x2,y2\n9,9,3,3\n", "line 2: .* is empty"),
        ("nan,nan,nan,nan\n1,2,3,4\n", "line 1: .* finite"),
        ("frame,x,y,w,h\n2,1,1,5,5\n2,2,2,5,5\n", "line 3: .* frame 2 on line 2"),
        ("id,x,y,w,h\na,1,1,5,5\na,2,2,5,5\n", "line 3: id a"),
        ("id,x,y,w,h\n2,1,1,5,5\n,2,2,5,5\n", "line 3: id is empty"),
        ("frame,x,y,w,h\n-1,1,1,5,5\n", "line 2: frame is -1"),
        ("video,x,y,w,h\n,1,1,5,5\n", "line 2: video is empty"),
        ("video,x,y,w,h\nother.mp4,1,1,5,5\n", "no row for clip.mp4"),
        ("x,y,w,h,status\n1,1,5,5,lost\n", "every box is marked lost"),
    ],
)
def test_a_fault_is_named_with_its_line(saved, text, cause):
    with pytest.raises(KcfError, match=cause):
        read_marks(saved(text)).marks_for(Path("clip.mp4"))


@pytest.mark.parametrize(
    ("video", "x"), [("data/a/clip.mp4", 1), ("data/b/clip.mp4", 2), ("b/other.avi", 3)]
)
def test_a_video_takes_the_longest_name_that_fits(saved, video, x):
    text = "video,x,y,w,h\n.\\a\\clip.mp4,1,0,5,5\nclip.mp4,2,0,5,5\nother,3,0,5,5\n"
    (mark,) = read_marks(saved(text)).marks_for(Path(video))
    assert (mark.id, mark.box.x) == ("1", x)


def test_the_three_output_formats():
    frames = [{"7": Result(BOX, 1, "tracked")}, {"7": Result(Box(-0.001, 2, 3, 4), 0.125, "lost")}]
    assert written("csv", frames).decode().splitlines() == [
        "frame,time,id,x,y,w,h,score,status",
        "0,,7,10.50,20.00,30.00,40.00,1.0000,tracked",
        "1,0.2500,7,0.00,2.00,3.00,4.00,0.1250,lost",
    ]
    assert written("mot", frames) == b"1,7,11.50,21.00,30.00,40.00,1.0000,-1,-1,-1\n"
    assert written("otb", frames) == b"10.50,20.00,30.00,40.00\n0.00,2.00,3.00,4.00\n"


def test_mot_numbers_named_targets():
    lines = written("mot", [dict.fromkeys(["car", "1"], Result(BOX, 1, "tracked"))]).splitlines()
    assert [line.split(b",")[1] for line in lines] == [b"1", b"2"]


@given(st.text("=+-@'\",;\t aé1", min_size=1).filter(lambda id: id == id.strip()))
def test_any_id_comes_back_and_is_no_formula(saved, id):
    content = written("csv", [{id: Result(BOX, 1, "tracked")}])
    assert next(csv.DictReader(content.decode().splitlines()))["id"][0] not in "=+-@"
    assert read_marks(saved(content)).marks() == (Mark(id, 0, BOX),)
    marks = (Mark(id, 2, BOX, label=id), Mark(id, 5, BOX, "lost", id))
    assert read_marks(saved(marks_table(marks))).marks() == marks


@pytest.mark.parametrize(
    "text",
    [
        "0\n1 10 19.5 40 59.5 0.9\n",
        "people\n\n7\t\r\n7\t10\t19.5\t40\t59.5\t0.9\t\r\n",
        "1\n2 10 19.5 40 59.5 0.9\n",
        "2,1,11.5,21,30,40,0.9,-1,-1,-1\n",
        "0;;;;;\n1;10;19,5;40;59,5;0,9\n",
        "frame,left,top,right,bottom,confidence\n0\n1,10,19.5,40,59.5,0.9\n",
        "frame,time,id,x,y,w,h,score,status\n0,,1,1,1,5,5,0,lost\n1,,1,10.5,20,30,40,1,tracked\n",
    ],
)
def test_person_boxes_in_each_form(saved, text):
    by_frame = read_people(saved(text)).by_frame
    assert (by_frame.get(0, []), by_frame[1]) == ([], [BOX])


def test_a_table_of_detections_needs_no_ids(saved):
    text = "frame,left,top,right,bottom,score\n3,10.5,20,40.5,60,1\n3,0,0,5,5,1\n"
    assert read_people(saved(text)).by_frame == {3: [BOX, Box(0, 0, 5, 5)]}


def test_people_who_come_late_are_read(saved):
    people = read_people(saved("".join(f"{n}\n" for n in range(99)) + "99 10 19.5 40 59.5 1\n"))
    assert (people.lines, people.by_frame[99]) == (100, [BOX])


def test_an_incomplete_person_is_dropped_with_a_warning(saved, caplog):
    assert read_people(saved("0 1 1 5 5 1\n1 10 19.5 40 59.5 1 3 4\n")).by_frame[1] == [BOX]
    assert "line 2" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a person-box file"),
        ("10,20,30,40\n11,20,30,40\n", "not a person-box file"),
        ("x,y,w,h\n10,20,30,40\n", "not a person-box file"),
        ("0\n0\n1\n0\n", "not a person-box file"),
        ("0\n1\nsee 10 10 20 20 1\n", "not a person-box file"),
        ('{"bbox": [\n1,\n2,\n3,\n4\n]}', "JSON"),
        ("frame,id,cx,cy,w,h\n0,1,5,5,9,9\n", "names no box"),
        ("0\n1 0.1 0.1 0.5 0.5 0.9\n", "under a pixel"),
        ("0 0.5 0.5 0.1 0.1\n", "YOLO"),
        ("0 50 50 20 20 1\n", "line 1: a box ends before"),
        ("0\n1 5 5 x 20 1\n", "line 2: value 4"),
    ],
)
def test_other_files_are_not_taken_for_people(saved, text, cause):
    with pytest.raises(KcfError, match=cause):
        read_people(saved(text))


@pytest.mark.parametrize(
    ("labels", "frames"),
    [
        ([2, 3], [2, 3]),
        ([0, 3], [0, 3]),
        ([3, 1, 1], [1, 1, 3]),
        ([2, 4], [1, 3]),  # The video has no frame 4, so these count from 1.
        ([300, 301, 302, 303], [0, 1, 2, 3]),
    ],
)
def test_labels_that_start_late_or_skip_are_never_shifted_silently(saved, caplog, labels, frames):
    path = saved("".join(f"{label} 1 1 5 5 1\n" for label in labels))
    by_frame = read_people(path, count=lambda: 4).by_frame
    assert sorted(frame for frame, boxes in by_frame.items() for _ in boxes) == frames
    assert "taken for frame" in caplog.text


def test_labels_that_fit_no_reading_are_refused(saved):
    with pytest.raises(KcfError, match="numbered 7 to 9"):
        read_people(saved("7 1 1 5 5 1\n9 1 1 5 5 1\n"), count=lambda: 4)


@pytest.mark.parametrize(
    "text",
    [
        "frame_id,x,y,w,h\n5,10.5,20,30,40\n",
        "frame,x,y,w,h,outside\n4,1,1,5,5,1\n5,10.5,20,30,40,0\n",
        "frame,x,y,w,h,Visible\n4,1,1,5,5,FALSE\n5,10.5,20,30,40,0.3\n",
        "clip,frame,x,y,w,h\na.mp4,5,10.5,20,30,40\nb.mp4,4,1,1,5,5\n",
    ],
)
def test_columns_that_change_the_meaning_are_read(saved, text):
    assert read_boxes(saved(text)).by_frame(Path("a.mp4")) == {5: [BOX]}


def test_an_unknown_column_is_refused_if_it_may_hold_frames(saved, caplog):
    with pytest.raises(KcfError, match="bild may hold frame numbers"):
        read_boxes(saved("bild,x,y,w,h\n5,1,1,5,5\n6,1,1,5,5\n")).by_frame(None)
    caplog.set_level(logging.INFO)
    assert list(read_boxes(saved("row,x,y,w,h\n0,1,1,5,5\n1,1,1,5,5\n")).by_frame(None)) == [0, 1]
    assert "ignoring the columns row" in caplog.text


def test_our_own_mot_text_comes_back(saved):
    content = written("mot", [{}, {"7": Result(BOX, 0.5, "interpolated")}])
    assert read_marks(saved(content)).marks() == (Mark("7", 1, BOX),)


def test_a_vot_mask_gives_the_box_around_its_pixels(saved):
    # In a region of 4 x 3 at 10,20: ....  .##.  ..#.
    (track,) = (
        read_boxes(saved("m10,20,4,3,5,2,3,1,1\nm0,0,0,0,0\n0\nm1,2,2,2,0,4\n")).tracks().values()
    )
    present = {frame: entry.box for frame, entry in track.items() if entry.is_present}
    assert present == {0: Box(11, 21, 2, 2), 3: Box(1, 2, 2, 2)}


def test_a_person_line_is_clipped_and_read_back(saved):
    people = [Result(box, 0.9, "tracked") for box in (BOX, Box(90, -9, 30, 30), Box(200, 0, 5, 5))]
    line = people_line(4, people, (100, 80))
    assert line == b"4 10.00 19.50 40.00 59.50 0.900 89.50 0.00 99.00 20.50 0.900\n"
    assert read_people(saved(line)).by_frame[0][0] == BOX


WORDS = [
    "x",
    "y",
    "w",
    "h",
    "id",
    "frame",
    "video",
    "status",
    "lost",
    "",
    '"',
    "..",
    "/",
    "\\",
    "٣",
]
NUMBERS = ["0", "1", "7", "30", "-2", "2.5", "1,5", "1e308", "-1e308", "1e999", "nan", "9" * 400]
CELLS = st.sampled_from(NUMBERS) | st.sampled_from(NUMBERS + WORDS)
HEADERS = st.sampled_from(["", "x y w h", "frame id x1 y1 x2 y2", "video frame x y w h status"])
TABLES = st.builds(
    lambda header, rows, separator: "\n".join(map(separator.join, [header.split(), *rows])),
    HEADERS,
    st.lists(st.lists(CELLS, max_size=8) | st.lists(CELLS, min_size=4, max_size=4), max_size=4),
    st.sampled_from(",;\t "),
)


@given(TABLES | st.binary(max_size=60))
def test_any_file_gives_sound_boxes_or_a_message(saved, content):
    path, video, boxes = saved(content), Path("x"), []
    with suppress(KcfError):
        boxes += [mark.box for mark in read_marks(path).marks_for(video)]
    with suppress(KcfError):
        boxes += chain(*read_boxes(path).by_frame(video).values())
    with suppress(KcfError):
        boxes += chain(*read_people(path, video).by_frame.values())
    assert all(box.w >= 0 and box.h >= 0 and max(map(abs, box)) < float("inf") for box in boxes)
