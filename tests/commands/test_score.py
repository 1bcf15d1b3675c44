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


def images(folder, count):
    return {f"{folder}/{number:04}.jpg": [] for number in range(1, count + 1)}


def test_benchmarks_are_scored_as_they_are_distributed(files):
    files({
        **images("set/David/img", 5), "set/David/groundtruth_rect.txt": [HIT, MISS],
        "out/David.boxes.csv": numbered([HIT, MISS], start=3),
        **images("set/Diving/img", 3), "set/Diving/groundtruth_rect.txt": [HIT, MISS],
        "out/Diving.boxes.txt": [HIT, MISS, HALF],
        "set/Human4/groundtruth_rect.1.txt": [], "set/Human4/groundtruth_rect.2.txt": [HIT, HIT],
        "out/Human4.boxes.csv": numbered([HIT, HIT], id=2),
        "set/Jogging/groundtruth_rect.1.txt": [HIT] * 2,
        "set/Jogging/groundtruth_rect.2.txt": [MISS] * 2,
        "out/Jogging.boxes.csv": numbered([HIT] * 2) + numbered([MISS] * 2, id=2),
        "out/Jogging-2.boxes.txt": [MISS] * 2,
        "set/cat/cat-1/groundtruth.txt": [HIT] * 4, "set/cat/cat-1/out_of_view.txt": ["0,1,0,0"],
        "set/cat/cat-1/full_occlusion.txt": ["0,0,1,0"],
        "out/cat/cat-1.boxes.txt": [HIT, MISS, MISS, HIT],
        "set/Val_1/groundtruth.txt": [HIT] * 4, "set/Val_1/absence.label": ["0", "1", "0", "0"],
        "set/Val_1/cover.label": ["8", "0", "0", "3"],
        "out/Val_1.boxes.txt": [HIT, MISS, MISS, HIT],
        "set/MOT/gt/gt.txt": ["1,1,1,1,10,10,1,1,1", "2,1,51,51,10,10,1,1,1"],
        "out/MOT.boxes.csv": numbered([HIT, MISS]),
    })  # fmt: skip
    table = scores("out", "set").drop("mean")
    assert len(table) == 9
    assert table[["frames", "overlap"]].drop_duplicates().to_numpy().tolist() == [[2, 1]]
    # These two report a box in the two frames where their target is absent.
    assert table["idf1"][table["idf1"] < 1].to_dict() == {"Val_1": 0.6667, "cat/cat-1": 0.6667}
    assert run("score", "out", "set").stderr == ""
    assert "an input too" in refusal(
        "score", "out", "set", "-o", "set/Val_1/groundtruth.txt", status=2
    )


def test_a_sequence_that_cant_be_scored_doesnt_stop_the_others(files):
    files({
        "out/good.txt": [HIT], "set/good.txt": [HIT], "out/short.txt": [HIT],
        "set/short.txt": [HIT] * 2, "out/twice.txt": [HIT], "set/a/twice.txt": [HIT],
        "set/b/twice.txt": [HIT], "out/test.txt": [HIT] * 2, "set/test/groundtruth.txt": [HIT],
    })  # fmt: skip
    result = run("score", "out", "set", "--csv", status=1)
    assert result.stdout.splitlines()[1:] == ["good,1,0.9524,1.0000,1.0000"]
    for cause in ("and the truth 2", "could go with", "starting box alone", "3 of 4"):
        assert cause in result.stderr


@pytest.mark.parametrize("ids", [(1, 2), ("a", "b")])
def test_identity_f1_counts_a_swap_and_a_missed_target(files, ids):
    far = "90,90,10,10"
    files({
        "b.csv": numbered([HIT] * 3 + [MISS], id=ids[0]) + numbered([MISS] * 3, id=ids[1]),
        "t.csv": numbered([HIT] * 4) + numbered([MISS] * 4, id=2) + numbered([far], id=3),
    })  # fmt: skip
    expected = [2 * 3 / (4 + 4), 2 * 3 / (3 + 4), 2 * 6 / (7 + 9)]
    assert scores("b.csv", "t.csv")["idf1"].tolist() == pytest.approx(expected, abs=1e-4)


def test_a_doubtful_or_missing_pair_is_refused(files):
    files(
        {"out/clip.txt": [HIT], "set/a/clip.txt": [HIT], "set/b/clip.txt": [HIT], "x/y.txt": [HIT]}
    )
    assert "could go with" in refusal("score", "out", "set")
    assert "clip.truth.txt" in refusal("score", "out", "x")
    assert "is an input too" in refusal("score", "out", "set/a", "-o", "out/clip.txt", status=2)
