import io

import pandas as pd
import pytest

from tests.running import refusal, run

HIT, HALF, MISS = "0,0,10,10", "0,0,10,5", "50,50,10,10"
PERFECT = 20 / 21  # no overlap is above the last threshold, 1


def numbered(boxes, start=0, id=1):
    return "".join(f"{frame},{id},{box}\n" for frame, box in enumerate(boxes, start))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(contents):
        for name, content in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            is_bare = isinstance(content, list)
            text = "\n".join(content) if is_bare else "frame,id,x,y,w,h\n" + content
            (tmp_path / name).write_text(text)

    return save


def scores(*arguments):
    return pd.read_csv(io.StringIO(run("score", *arguments, "--csv").stdout), index_col="name")


def test_a_worked_example(files):
    files({"b.csv": numbered([HIT, HALF, MISS, MISS]), "t.txt": [HIT, HIT, HIT, "NaN,NaN,NaN,NaN"]})
    assert run("score", "b.csv", "t.txt").stdout.split() == [
        *("name", "frames", "auc", "precision", "overlap"),
        *("b.csv", "3", f"{(20 + 10) / 63:.3f}", "0.667", "0.500"),
    ]


@pytest.mark.parametrize(
    ("boxes", "truth", "frames"),
    [
        ([HIT, MISS], [HIT, MISS], 2),
        (numbered([HIT, MISS], start=299), [HIT, MISS], 2),
        (numbered([MISS], start=1), [HIT, MISS, HIT], 1),
        (numbered([HIT, HALF, MISS]), "0,7," + HIT + "\n2,7," + MISS, 2),
    ],
)
def test_frames_are_lined_up(files, boxes, truth, frames):
    files({"b.csv": boxes, "t.csv": truth})
    assert scores("b.csv", "t.csv").iloc[0].tolist() == pytest.approx([frames, PERFECT, 1, 1], 1e-4)


@pytest.mark.parametrize("boxes", [[HIT], [HIT] * 3, numbered([HIT] * 3)])
def test_lengths_that_cant_be_lined_up_are_refused(files, boxes):
    files({"b.csv": boxes, "t.txt": [HIT, HIT]})
    assert "and the truth 2" in refusal("score", "b.csv", "t.txt")


def test_a_name_is_no_formula_in_any_spreadsheet(files):
    files({"=a;=1.txt": [HIT], "t.txt": [HIT]})
    assert '\n"./=a;=1.txt",1,' in run("score", "=a;=1.txt", "t.txt", "--csv").stdout


def test_several_targets(files):
    both = numbered([HIT], id="a") + numbered([MISS], id="b")
    files({"b.csv": both, "t.csv": both.replace(MISS, HIT), "t.txt": [MISS]})
    assert scores("b.csv", "t.csv")["overlap"].to_dict() == {
        "b.csv:a": 1,
        "b.csv:b": 0,
        "mean": 0.5,
    }
    assert "--id" in refusal("score", "b.csv", "t.txt")
    assert scores("b.csv", "t.txt", "--id", "b")["overlap"].tolist() == [1]


def test_folders_are_paired_by_name(files):
    files({
        "out/set/a/clip.mp4.boxes.csv": numbered([HIT]), "set/a/clip.truth.txt": [HIT],
        "out/set/b/clip.mp4.boxes.csv": numbered([HIT]), "set/b/clip.truth.txt": [MISS],
        "out/=Car.boxes.csv": numbered([HIT]), "set/=Car/groundtruth_rect.txt": [HALF],
        "out/report.csv": ["video,status"], "set/a/clip.bbox.txt": [MISS],
        "out/alone.boxes.csv": numbered([HIT]), "set/untracked.truth.txt": [HIT],
    })  # fmt: skip
    expected = {"./=Car": 0.5, "set/a/clip": 1, "set/b/clip": 0, "mean": 0.5}
    assert scores("out", "set")["overlap"].to_dict() == expected
    warnings = run("score", "out", "set", "-o", "scores.csv").stderr
    assert "alone.boxes.csv" in warnings
    assert "untracked.truth.txt" in warnings
    assert pd.read_csv("scores.csv")["name"].tolist() == list(expected)


def test_a_result_without_truth_doesnt_borrow_its_namesake_s(files):
    files({"out/a/1.txt": [MISS], "out/b/1.txt": [HIT], "set/b/1.truth.txt": [HIT]})
    assert scores("out", "set")["overlap"].to_dict() == {"b/1": 1}
    assert "1 results have no truth" in run("score", "out", "set").stderr


@pytest.mark.parametrize(("result", "truth"), [("a/1", "b/1"), ("a/1", "1"), ("1", "b/1")])
@pytest.mark.parametrize("tree", ["out", "out/set", "out/videos"])
def test_nor_the_truth_of_a_namesake_that_has_no_result(files, tree, result, truth):
    files({
        f"{tree}/{result}.boxes.csv": [MISS], f"set/{truth}.truth.txt": [HIT],
        f"{tree}/c/2.boxes.csv": [HIT], "set/c/2.truth.txt": [HIT],
    })  # fmt: skip
    assert scores(tree, "set")["overlap"].to_dict() == {"c/2": 1}
    assert "1 results have no truth" in run("score", tree, "set").stderr


def test_subfolders_that_differ_never_pair(files):
    files({"out/a/1.txt": [HIT], "set/b/1.truth.txt": [MISS]})
    assert "has no truth" in refusal("score", "out", "set")
    files({"set/a/1.txt": [HIT]})
    assert scores("out", "set")["overlap"].to_dict() == {"a/1": 1}


@pytest.mark.parametrize("folders", [("flat", "deep"), ("deep", "flat")])
def test_a_flat_folder_pairs_with_a_tree(files, folders):
    files({"flat/1.txt": [HIT], "flat/2.txt": [HIT], "deep/a/1.txt": [HIT], "deep/b/2.txt": [MISS]})
    assert scores(*folders)["overlap"].tolist() == [1, 0, 0.5]


def test_a_doubtful_or_missing_pair_is_refused(files):
    files(
        {"out/clip.txt": [HIT], "set/a/clip.txt": [HIT], "set/b/clip.txt": [HIT], "x/y.txt": [HIT]}
    )
    assert "could go with" in refusal("score", "out", "set")
    assert "clip.truth.txt" in refusal("score", "out", "x")
    assert "is an input too" in refusal("score", "out", "set/a", "-o", "out/clip.txt", status=2)
