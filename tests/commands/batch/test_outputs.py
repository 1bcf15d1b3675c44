"""What a run writes, and where."""

import csv
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.batch import KCF, PYTHON, kcf, outputs, read_report, statuses, to_do, touch
from tests.running import refusal, run
from tests.synthetic import Scene, small_scene, write_images, write_video

pytestmark = pytest.mark.usefixtures("_dataset")

VIDEOS = ["d/a/boxed.mp4", "d/a/long.avi", "d/b/plain.MP4", "d/c.mov"]
SHORT = [video for video in VIDEOS if "long" not in video]
QUICK = ("batch", "d", "--exclude", "long*")
COPY = f"{PYTHON} -c 'import sys; open(sys.argv[1], \"wb\").write(sys.stdin.buffer.read())' {{}}.in"


def test_the_tree_is_mirrored_with_the_single_commands_bytes(unbroken, finished_run):
    assert set(unbroken) == {f"{v}.features.txt" for v in VIDEOS} | {"d/a/boxed.mp4.boxes.csv"}
    lines = run("trajectories", "d/a/boxed.mp4").stdout_bytes
    boxes = run("track", "d/a/boxed.mp4", "--bbox-file", "d/a/boxed.bbox.txt").stdout_bytes
    assert unbroken["d/a/boxed.mp4.features.txt"] == lines
    assert unbroken["d/a/boxed.mp4.boxes.csv"] == boxes

    report = read_report(finished_run / "kcf-out")
    assert list(report) == VIDEOS
    for video, row in report.items():
        assert list(row) == ["video", "status", "frames", "trajectories", "seconds", "message"]
        assert (row["status"], row["frames"]) == ("ok", "250" if "long" in video else "24")
        assert int(row["trajectories"]) == unbroken[f"{video}.features.txt"].count(b"\n") > 0


def test_more_cores_give_the_same_bytes(unbroken):
    assert kcf("batch", "d", "-j", "3").stdout == b""
    assert outputs() == unbroken


def test_bad_videos_stop_no_other_and_set_the_exit_status():
    write_video(Path("d/still.mp4"), Scene(64, 48, 20))
    write_video(Path("d/tiny.mp4"), Scene(16, 16, 20))
    Path("d/text.mp4").write_text("not a video")
    Path("d/gone.mp4").symlink_to("nothing")
    Path("d/c.bbox.txt").write_text("1,2,three,4\n")
    Path("d/cut.avi").write_bytes(Path("d/a/long.avi").read_bytes()[:25_000])
    expected = {
        "d/a/boxed.mp4": ("ok", ""),
        "d/b/plain.MP4": ("ok", ""),
        "d/c.mov": ("failed", "c.bbox.txt, line 1"),
        "d/cut.avi": ("damaged", "damaged"),
        "d/gone.mp4": ("failed", "No such file"),
        "d/still.mp4": ("empty", "nothing moves"),
        "d/text.mp4": ("failed", "text.mp4"),
        "d/tiny.mp4": ("failed", "patch"),
    }
    errors = kcf(*QUICK, status=1).stderr
    assert statuses() == {video: status for video, (status, _) in expected.items()}
    for video, row in read_report().items():
        assert expected[video][1] in row["message"]
        assert (video in errors) == (row["status"] != "ok")
        assert Path(f"kcf-out/{video}.features.txt").exists() == (row["status"] != "failed")
    assert "2 ok, 1 empty, 1 damaged, 4 failed" in errors
    assert to_do(*QUICK[1:]) == [v for v, (status, _) in expected.items() if status == "failed"]
    kcf("batch", "d", "--include", "cut.avi", status=3)
    assert len(read_report()) == len(expected)


def test_every_awkward_file_has_its_outcome(reference):
    folder = reference / "data/awkward"
    with (folder / "expected.csv").open() as file:
        rows = list(csv.DictReader(file))
    kcf("batch", *(folder / row["file"] for row in rows), "--max-side", "96", status=1)
    report = read_report()
    for row in rows:
        ours = report[f"awkward/{row['file']}"]
        allowed = {"refused": {"failed"}, "ok": {"ok"}, "damaged": {"damaged"}}[row["outcome"]]
        assert ours["status"] in allowed | {"damaged" * ("damaged is accepted" in row["note"])}
        assert int(ours["frames"] or 0) == int(row["frames"]), row["file"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these names")
def test_odd_names_work_and_none_becomes_a_formula(unbroken):
    names = ["a b", "it's", '"q"', "100%d", "http:x", "a&b", "-v", "=1+1", "a;=1", "видео 影"]
    names += ["a,b", "new\nline", "{}", "$(x)", os.fsdecode(b"caf\xe9")]
    Path("=odd").mkdir()
    for name in names:
        shutil.copy("d/c.mov", f"=odd/{name}.mov")
    kcf("batch", "=odd")
    kcf("batch", "=odd", "--pipe", "sh -c 'cat > {}.in'")
    assert statuses() == {f"./=odd/{name}.mov": "ok" for name in names}
    assert outputs() == {
        f"=odd/{name}.mov{suffix}": unbroken["d/c.mov.features.txt"]
        for name in names
        for suffix in (".features.txt", ".in")
    }
    assert b'"./=odd/a;=1.mov"' in Path("kcf-out/report.csv").read_bytes()
    listed = kcf("batch", "=odd", "--list", "kcf-out/report.csv", "--dry-run", "--force").stdout
    assert listed == b"".join(sorted(os.fsencode(f"=odd/{name}.mov\n") for name in names))


def test_rows_unused_in_a_box_file_beside_a_video_are_reported():
    Path("d/c.bbox.txt").write_text("9,9,30,30\n50,40,30,30\n")
    kcf("batch", "d/c.mov", "--only", "boxes")
    assert "only its first row is used" in read_report()["d/c.mov"]["message"]


def test_an_image_folder_and_an_output_folder_inside_the_input():
    write_images(Path("otb/Ball/img"), small_scene())
    np.savetxt("otb/Ball/groundtruth_rect.txt", small_scene().boxes(), "%d", "\t")
    for _ in range(2):
        kcf("batch", "otb", "-o", "otb/out", "--render")
    assert statuses("otb/out") == {"otb/Ball": "ok"}
    assert read_report("otb/out")["otb/Ball"]["message"] == ""
    suffixes = {".features.txt", ".boxes.csv", ".render.mp4"}
    assert set(outputs("otb/out")) == {f"otb/Ball{suffix}" for suffix in suffixes}


def test_switches_write_what_the_single_commands_options_do():
    Path("d/a/boxed.bb").write_text("".join(f"{n} 10 10 60 60 1\n" for n in range(24)))
    shared = ("-L", "10", "-S", "2", "--max-side", "100")
    switches = ("--points", "--homographies", "--inside", "--feature-format", "npy")
    kcf("batch", "d", "--include", "boxed*", *shared, *switches)
    stem, files = "kcf-out/d/a/boxed.mp4", ("f.npy", "p.txt", "h.txt")
    options = ("-o", files[0], "--points", files[1], "--homographies", files[2])
    inputs = ("--inside", f"{stem}.boxes.csv", "-H", "d/a/boxed.bb")
    run("trajectories", "d/a/boxed.mp4", *shared, *options, *inputs)
    for suffix, file in zip(("features.npy", "points.txt", "homographies.txt"), files, strict=True):
        assert Path(f"{stem}.{suffix}").read_bytes() == Path(file).read_bytes()
    assert len(np.load("f.npy")) == int(read_report()["d/a/boxed.mp4"]["trajectories"]) > 0


def test_a_box_file_serves_videos_by_name_and_its_strays_are_reported():
    rows = ["Video;X;Y;W;H", "b\\plain.MP4;10,5;10;30;30", "boxed;20;20;30;30", "typo.mp4;1;1;9;9"]
    Path("boxes.csv").write_text("\n".join(rows))
    errors = kcf(*QUICK, "--only", "boxes", "--bbox-file", "boxes.csv").stderr
    assert "no video matches the rows for 'typo.mp4'" in errors
    firsts = {name: next(csv.DictReader(io.StringIO(b.decode()))) for name, b in outputs().items()}
    assert {name: float(row["x"]) for name, row in firsts.items()} == {
        "d/a/boxed.mp4.boxes.csv": 20,
        "d/b/plain.MP4.boxes.csv": 10.5,
    }
    assert read_report()["d/c.mov"]["message"] == "no box to track"

    shutil.copy("d/a/boxed.mp4", "d/b")
    assert "fits both" in kcf(*QUICK, "--bbox-file", "boxes.csv", status=1).stderr


def test_the_stream_has_each_video_in_order_every_time(unbroken):
    lines = {video: unbroken[f"{video}.features.txt"] for video in SHORT}
    touch("d/b/empty.mp4")
    named = kcf(*QUICK, "-o", "-", "-j", "2", status=1).stdout
    assert named == b"".join(f"# {video}\n".encode() + text for video, text in lines.items())
    assert kcf(*QUICK, "-o", "-", "--no-names", status=1).stdout == b"".join(lines.values())
    assert list(outputs()) == ["d/a/boxed.mp4.boxes.csv"]


def test_a_closed_stream_ends_the_run_quietly(start):
    batch = start(*KCF, "batch", "d", "-o", "-", stdout=subprocess.PIPE)
    assert batch.stdout.readline() == b"# d/a/boxed.mp4\n"
    batch.stdout.close()
    assert (batch.stderr.read(), batch.wait()) == (b"", 0)
    assert "failed" not in statuses().values()


def test_a_pipe_gets_each_videos_lines_once(unbroken):
    kcf(*QUICK, "--only", "features", "--pipe", COPY)
    assert outputs() == {f"{video}.in": unbroken[f"{video}.features.txt"] for video in SHORT}
    Path("kcf-out/d/c.mov.in").unlink()
    assert to_do(*QUICK[1:], "--only", "features", "--pipe", COPY) == ["d/c.mov"]


@pytest.mark.parametrize(
    ("code", "reason"),
    [("import sys; sys.stdin.read(); exit(4)", "status 4"), ("pass", "before it had read")],
)
def test_a_pipe_that_fails_fails_its_video(code, reason):
    kcf("batch", "d/a/long.avi", "--points", "--pipe", f"{PYTHON} -c '{code}'", status=1)
    assert reason in read_report()["a/long.avi"]["message"]


def test_shards_at_once_share_a_folder_and_a_report(unbroken, start):
    shares = [to_do("d", "--shard", f"{index}/3") for index in (1, 2, 3)]
    assert sorted(video for share in shares for video in share) == VIDEOS
    assert sum(map(bool, shares)) > 1
    shards = [start(*KCF, "batch", "d", "--shard", f"{index}/3") for index in (1, 2, 3)]
    assert [shard.wait() for shard in shards] == [0, 0, 0]
    assert outputs() == unbroken
    assert statuses() == dict.fromkeys(VIDEOS, "ok")


def test_a_list_chooses_videos_and_a_missing_one_fails():
    Path("list.txt").write_text("c.mov\nb/absent.mp4\n")
    kcf("batch", "d", "--list", "list.txt", status=1)
    assert statuses() == {"d/b/absent.mp4": "failed", "d/c.mov": "ok"}


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "Name a folder"),
        ("d other/d", 2, "would share the outputs of d/c.mov"),
        ("d --include nothing", 1, "leave none of the 4 videos"),
        ("notes", 1, "No video"),
        ("d --list other/d/c.mov", 1, "names no video"),
        ("d/b --only boxes", 2, "no video has one"),
        ("d --only boxes --points", 2, "--points needs trajectories"),
        ("d -o - --feature-format npy", 2, "plain text"),
        ("d -o - --scheduler tcp://127.0.0.1:1", 2, "drop it or --scheduler"),
        ("d --no-stabilize -H auto", 2, "stabilisation"),
        ("d -o d/c.mov", 1, "Can't write to"),
        ("d -o notes", 1, "no batch run made it"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(arguments, status, cause):
    touch("other/d/c.mov", "notes/report.csv")
    Path("notes/report.csv").write_text("my,own\n")
    before = set(Path().rglob("*"))
    assert cause in refusal("batch", *arguments.split(), status=status)
    assert set(Path().rglob("*")) == before
