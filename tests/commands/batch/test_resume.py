"""A rerun does what is missing, failed or stale, and no more."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from kcfcli.core.formats.codebook import load_codebook, write_codebook
from tests.batch import kcf, outputs, read_report, statuses, to_do
from tests.fisher import random_codebook, save_codebook
from tests.running import refusal, run, start

pytestmark = pytest.mark.usefixtures("_done")

BOXED = "d/a/boxed.mp4"
EVERY = [BOXED, "d/a/long.avi", "d/b/plain.MP4", "d/c.mov"]


def times():
    return {name: Path("kcf-out", name).stat().st_mtime_ns for name in outputs()}


def rewritten(*arguments):
    before = times()
    kcf("batch", "d", *arguments)
    return sorted(name for name, time in times().items() if before.get(name) != time)


def test_a_finished_run_is_left_alone_and_reported_in_full():
    report = read_report()
    Path("kcf-out/report.csv").unlink()
    assert rewritten() == []
    assert read_report() == report


@pytest.mark.parametrize(
    ("arguments", "stale"),
    [
        ("-j 2 --only features", []),
        ("--only boxes", []),
        ("--method classic", [BOXED]),
        ("--box-format mot", [BOXED]),
        ("--bbox 1,1,20,20", EVERY),
        ("-W 8", EVERY),
        ("-E 20", EVERY),
        ("--fps 5", EVERY),
        ("-H auto", EVERY),
        ("--feature-format npy", EVERY),
        ("--force", EVERY),
    ],
)
def test_an_option_makes_stale_what_depends_on_it(arguments, stale):
    assert to_do("d", *arguments.split()) == stale


def test_missing_and_cut_outputs_are_made_again(unbroken):
    Path("kcf-out/d/c.mov.features.txt").unlink()
    os.truncate("kcf-out/d/b/plain.MP4.features.txt", 100)
    assert rewritten() == ["d/b/plain.MP4.features.txt", "d/c.mov.features.txt"]
    assert outputs() == unbroken


def test_a_changed_video_or_person_file_is_extracted_again(unbroken):
    rewritten()
    shutil.copy("d/a/boxed.mp4", "d/b/plain.MP4")
    Path("d/c.bb").write_text("".join(f"{frame}\n" for frame in range(24)))
    assert rewritten() == ["d/b/plain.MP4.features.txt", "d/c.mov.features.txt"]
    assert outputs()["d/b/plain.MP4.features.txt"] == unbroken[f"{BOXED}.features.txt"]


def test_outputs_of_a_changed_video_are_set_aside_though_not_asked_for():
    only = ("batch", "d", "-j", 1, "--include", BOXED)
    run(*only, "--points")
    old = {name: data for name, data in outputs().items() if BOXED in name}
    Path(BOXED).write_text("no video any more")
    assert "out of date" in refusal("classify", "crossval", "kcf-out/d")
    run(*only, "--only", "boxes", status=1)
    assert {name: data for name, data in outputs().items() if BOXED in name} == {
        f"{name}.stale": data for name, data in old.items()
    }
    shutil.copy("d/c.mov", BOXED)
    run(*only)
    endings = sorted(name.removeprefix(BOXED) for name in outputs() if BOXED in name)
    assert endings == [".boxes.csv", ".features.txt", ".points.txt.stale"]


def test_the_files_of_an_earlier_pipe_command_are_set_aside_too():
    for ending in ("first", "second"):
        run("batch", "d", "--include", "c.mov", "--pipe", f"sh -c 'cat > {{}}.{ending}'")
    shutil.copy(BOXED, "d/c.mov")
    run("batch", "d", "--include", "c.mov")
    endings = sorted(name.removeprefix("d/c.mov") for name in outputs() if "c.mov" in name)
    assert endings == [".features.txt", ".first.stale", ".second.stale"]


def test_a_video_out_of_reach_keeps_its_outputs(unbroken):
    rewritten()
    Path("d/c.mov").rename("away")
    Path("d/c.mov").symlink_to("unmounted")
    run("batch", "d", "-j", 1, status=1)
    Path("away").replace("d/c.mov")
    assert to_do("d") == []
    assert outputs() == unbroken


@pytest.mark.parametrize("unit", [100, 10**7, 10**9, 2 * 10**9])
def test_a_copy_that_rounds_times_is_still_done(unit):
    for path in Path().rglob("*"):
        os.utime(path, ns=(0, path.stat().st_mtime_ns // unit * unit))
    assert "4 already done" in run("batch", "d").stderr
    os.utime("d/c.mov", (0, Path("d/c.mov").stat().st_mtime + 4))
    assert to_do("d") == ["d/c.mov"]


@pytest.mark.parametrize("kept", [0, 1])
def test_a_journal_that_lost_its_last_lines_costs_only_their_videos(kept):
    [journal] = Path("kcf-out/.kcf").glob("*.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:kept]))
    assert len(to_do("d")) == len(EVERY) - kept
    run("batch", "d", "-j", 1, "--include", "c.mov")
    assert len(to_do("d")) == len(EVERY) - kept - 1


def test_planning_loads_no_numerical_library():
    codebook = save_codebook(Path("codebook.npz"), random_codebook())
    Path("boxes.csv").write_text("video,x,y,w,h\nc.mov,5,5,30,30\n")
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    options = ("--codebook", codebook, "--bbox-file", "boxes.csv", "--pipe", "cat", "--dry-run")
    printed = set(start("batch", "d", *options, setup=report).communicate()[0].split())
    assert printed >= {*EVERY, "kcfcli"}
    assert not printed & {"numpy", "numba", "cv2", "av"}


def test_a_changed_box_is_tracked_again_and_its_features_are_kept():
    count = read_report()[BOXED]["trajectories"]
    Path("d/a/boxed.bbox.txt").write_text("5,5,30,30\n")
    assert rewritten() == [f"{BOXED}.boxes.csv"]
    assert read_report()[BOXED]["trajectories"] == count


@pytest.mark.parametrize("options", ["", "--force", "--only boxes"])
def test_boxes_that_outlive_their_box_file_are_kept_and_reported(unbroken, options):
    def message():
        run("batch", "d", "-j", 1, "--include", BOXED, "--include", "c.mov", *options.split())
        return read_report()[BOXED]["message"]

    box_file, boxes = Path("d/a/boxed.bbox.txt"), Path(f"kcf-out/{BOXED}.boxes.csv")
    box_file.rename("d/c.bbox.txt")
    assert ".boxes.csv is out of date" in message()
    assert message().count("out of date") == 1
    assert boxes.read_bytes() == unbroken[f"{BOXED}.boxes.csv"]
    shutil.copy("d/c.bbox.txt", box_file)
    assert message() == ""
    box_file.unlink()
    assert "out of date" in message()
    boxes.unlink()
    assert "out of date" not in message()


def test_the_report_follows_the_outputs_that_were_asked_for():
    count = read_report()[BOXED]["trajectories"]
    kcf("batch", "d", "--include", BOXED, "--feature-format", "npy", "-W", "9")
    assert read_report()[BOXED]["trajectories"] != count
    assert rewritten() == []
    assert read_report()[BOXED]["trajectories"] == count


def test_a_failure_keeps_the_earlier_files_and_says_so(unbroken):
    kcf("batch", "d", "--include", BOXED, "--bbox", "900,900,20,20", status=1)
    assert "earlier run remain" in read_report()[BOXED]["message"]
    assert outputs() == unbroken
    kcf("batch", "d")
    assert set(statuses().values()) == {"ok"}


def test_outputs_of_another_source_are_replaced_only_by_force(unbroken):
    Path("other/d/b").mkdir(parents=True)
    shutil.copy(BOXED, "other/d/b/plain.MP4")
    assert "were made from" in kcf("batch", "other/d", status=1).stderr
    assert outputs() == unbroken
    kcf("batch", "other/d", "--force")
    assert outputs()["d/b/plain.MP4.features.txt"] == unbroken[f"{BOXED}.features.txt"]


def test_a_file_that_no_run_made_is_not_replaced():
    Path("kcf-out/d/c.mov.points.txt").write_text("mine")
    assert "no batch run made it" in kcf("batch", "d", "--points", status=1).stderr
    assert Path("kcf-out/d/c.mov.points.txt").read_text() == "mine"


def test_a_codebook_gives_vectors_with_its_own_settings_until_it_changes():
    fit = ("codebook", BOXED, "-o", "codebook.npz", "-K", "4", "-L", "9", "-W", "3")
    encode = ("d", "--include", "c.mov", "--codebook", "codebook.npz")
    run(*fit)
    assert rewritten(*encode[1:]) == ["d/c.mov.fv.npy"]
    run("encode", "d/c.mov", "--codebook", "codebook.npz", "-o", "alone.npy")
    assert Path("kcf-out/d/c.mov.fv.npy").read_bytes() == Path("alone.npy").read_bytes()
    assert "--length is 12" in kcf("batch", *encode, "-L", "12", status=2).stderr
    assert "--length is 15" in refusal("batch", *encode, "-L", "15", status=2)
    assert to_do(*encode) == to_do(*encode, "-L", "9", "--stabilize") == []
    stored = load_codebook(Path("codebook.npz"))
    with Path("codebook.npz").open("wb") as file:
        write_codebook(file, replace(stored, max_side=64))
    assert to_do(*encode) == ["d/c.mov"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--bbox-file", f"kcf-out/{BOXED}.boxes.csv", "--force"], "is an input too"),
        (["-o", ".", "--pipe", "tee {}"], f"would be the video {BOXED} itself"),
        (["--no-names"], "needs -o -"),
        (["--detect-every", "3"], "need -H auto"),
    ],
)
def test_options_that_would_replace_an_input_or_do_nothing_are_refused(arguments, cause):
    assert cause in refusal("batch", "d", "--dry-run", *arguments, status=2)
