"""Scanning and evaluating with a saved model, by command and from Python."""

import io
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

from kcfcli import ActionClassifier, FisherVectors, KcfError, OptionError
from kcfcli.core.video.opening import open_video
from tests.running import refusal, run
from tests.synthetic import Scene, write_video

FAST = {"preset": "fast", "gaussians": 2, "samples": 2000}
TRUTH = [("across", 0, 59), ("down", 60, 119), ("across", 180, 239)]


def swinging(label, seed, length=30):
    def box(number):
        offset = 14 * np.sin(number / 4 + seed)
        return 44 + offset * (label == "across"), 28 + offset * (label == "down"), 40, 40

    return list(Scene(128, 96, length, [box], seed=seed))


def long_frames():
    """TRUTH, where the pause has a camera's noise."""
    frames = swinging("across", 20, 60) + swinging("down", 21, 60)
    noise = np.random.default_rng(0).normal(0, 2, (60, 96, 128, 1))
    pause = (frames[-1] + noise).clip(0, 255).astype(np.uint8)
    return [*frames, *pause, *swinging("across", 22, 60)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Clips in set/, model.npz made of them, and long.mkv."""
    folder = tmp_path_factory.mktemp("scan")
    for seed, label in enumerate(["across", "down"] * 4):
        write_video(folder / "set" / label / f"{seed}.mkv", swinging(label, seed))
    options = ("--preset", "fast", "-K", 2, "--samples", 2000, "-j", 1)
    run("classify", "train", folder / "set", *options, "-o", folder / "model.npz")
    write_video(folder / "long.mkv", long_frames())
    return folder


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.fixture
def clips(folder):
    paths = sorted(folder.glob("set/*/*.mkv"))
    return paths, [path.parent.name for path in paths]


def classify(*arguments, **options):
    return pd.read_csv(io.StringIO(run("classify", *arguments, "-j1", **options).stdout))


def assert_true_segments(found):
    assert list(found.label) == [label for label, _, _ in TRUTH]
    np.testing.assert_allclose(found[["start", "end"]], [each[1:] for each in TRUTH], atol=12)


def test_each_action_is_found_and_a_pause_is_none(tmp_path):
    scores, picture = tmp_path / "scores.csv", tmp_path / "timeline.png"
    found = classify("scan", "model.npz", "long.mkv", "--scores", scores, "--render", picture)
    assert ",".join(found) == "video,start,end,start_time,end_time,label,probability"
    assert_true_segments(found)
    np.testing.assert_allclose(found[["start_time", "end_time"]], found[["start", "end"]] / 25)
    windows = pd.read_csv(scores)
    assert [0, *(windows.end + 1)] == [*windows.start, 240]
    assert windows.across[windows.end < 50].min() > 0 > windows.down[windows.end < 50].max()
    assert cv2.imread(str(picture)).shape[1] == 1600
    model = ActionClassifier.load("model.npz")
    pd.testing.assert_frame_equal(model.scan("long.mkv"), found, atol=1e-4)
    pd.testing.assert_frame_equal(model.scan_scores("long.mkv"), windows, atol=1e-4)


def test_the_default_window_is_a_third_of_a_clip_in_time(tmp_path):
    model = ActionClassifier.load("model.npz")
    assert (model.model_.clip_frames, model.model_.clip_rate) == (30, 25)
    model.model_ = replace(model.model_, clip_frames=150)
    video = write_video(tmp_path / "quick.mkv", swinging("down", 0, 60), fps=50)
    pd.testing.assert_frame_equal(model.scan_scores(video), model.scan_scores(video, window=100))


def test_the_rendered_video_is_labelled_only_in_segments(tmp_path):
    classify("scan", "model.npz", "long.mkv", "--render", tmp_path / "labelled.mp4")
    drawn = [each.bgr[:10, :30] for each in open_video(tmp_path / "labelled.mp4").pictures()]
    plain = np.array(long_frames())[:, :10, :30]
    assert list(abs(np.array(drawn, int) - plain).mean((1, 2, 3))[[30, 90, 150]] > 20) == [1, 1, 0]


def test_the_exact_preset_scans_with_cells_in_time(clips):
    model = ActionClassifier(gaussians=2, samples=2000, pyramid="1x1x2", extraction={"length": 9})
    assert_true_segments(model.fit(clips[0][2:-2], clips[1][2:-2]).scan("long.mkv", threshold=0.5))


def test_a_folder_comes_in_order_whatever_fails(tmp_path):
    shutil.copy("long.mkv", tmp_path / "a.mkv")
    (tmp_path / "b.mp4").write_text("no video")
    write_video(tmp_path / "c.mkv", swinging("down", 0, 3))
    shutil.copy("set/down/1.mkv", tmp_path / "d.mkv")
    found = classify("scan", "model.npz", tmp_path, "--window", "0.8s", status=1)
    assert [name[-5:] for name in found.video] == ["a.mkv"] * 3 + ["d.mkv"]
    assert list(found.iloc[-1][["start", "end", "label"]]) == [0, 29, "down"]


def test_what_cannot_be_scanned_is_refused(tmp_path):
    def message(*arguments):
        return refusal("classify", "scan", "model.npz", *arguments, status=2)

    assert "one video" in message("set", "--render", tmp_path / "a.png")
    assert "--window is 0" in message("long.mkv", "--window", 0)
    assert "is an input too" in message("long.mkv", "--render", "long.mkv")
    run("encode", "long.mkv", "--codebook", "model.npz", "-o", tmp_path / "a.fv.npy")
    assert "is no video" in message(tmp_path / "a.fv.npy")


@pytest.mark.parametrize("window", [2, 11, "0.2s"])
def test_a_window_shorter_than_a_trajectory_is_refused(window):
    arguments = "classify", "scan", "model.npz", "long.mkv", "--window", window
    assert "give 12 or more" in refusal(*arguments)


def test_a_scan_without_segments_says_why(tmp_path):
    still = write_video(tmp_path / "still.mkv", swinging("down", 0, 1) * 30)
    result = run("classify", "scan", "model.npz", "long.mkv", still, "--threshold", 1, "-j1")
    assert result.stdout.count("\n") == 1
    assert "long.mkv has no segment: no class is likely" in result.stderr
    assert "still.mkv has no segment: nothing moves" in result.stderr


def test_a_saved_model_is_scored_on_the_test_clips(tmp_path):
    labels, output = tmp_path / "labels.csv", tmp_path / "out.csv"
    labels.write_text(
        "path,label,split\n0.mkv,across,train\n1.mkv,down,test\n2.mkv,down,test\n3.mkv,jump,test"
    )
    arguments = "classify", "predict", "model.npz", "set", "-j1"
    result = run(*arguments, "--labels", labels, "--probabilities", "-o", output)
    assert result.stdout.endswith("accuracy: 0.333 (1/3)\n")
    assert "no class 'jump'" in result.stderr
    table = pd.read_csv(output)
    assert list(table) == ["video", "label", "across", "down", "true_label"]
    assert list(table.true_label) == ["down", "down", "jump"]
    shares = ActionClassifier.load("model.npz").predict_proba(table.video)
    np.testing.assert_allclose(table[["across", "down"]], shares, atol=1e-6)
    assert run(*arguments, "--labels", "set").stdout.endswith("accuracy: 1.000 (8/8)\n")


def test_a_fold_is_calibrated_on_its_training_clips_alone(tmp_path, clips):
    output, (paths, labels) = tmp_path / "out.csv", map(np.array, clips)
    options = "--codebook", "model.npz", "--folds", 2, "--probabilities", "-j1", "-o", output
    run("classify", "crossval", "set", *options)
    table = pd.read_csv(output).sort_values("video")
    assert list(table.true_label) == list(labels)
    is_tested = table.fold == 2
    model = ActionClassifier(codebook="model.npz").fit(paths[~is_tested], labels[~is_tested])
    shares = model.predict_proba(paths[is_tested])
    np.testing.assert_allclose(table[is_tested][["across", "down"]], shares, atol=1e-3)


def test_python_makes_the_commands_files(folder, tmp_path, clips):
    clone(ActionClassifier.load("model.npz")).set_params(samples=2000).fit(*clips).save(
        tmp_path / "model.npz"
    )
    assert (tmp_path / "model.npz").read_bytes() == (folder / "model.npz").read_bytes()
    FisherVectors(**FAST).fit(clips[0]).save(tmp_path / "own.npz")
    run(
        "codebook", "set", "--preset=fast", "-K2", "--samples=2000", "-j1", "-o", tmp_path / "c.npz"
    )
    assert (tmp_path / "own.npz").read_bytes() == (tmp_path / "c.npz").read_bytes()
    run("encode", "long.mkv", "--codebook", tmp_path / "c.npz", "-o", tmp_path / "v.npy")
    [vector] = FisherVectors.load(tmp_path / "c.npz").transform(["long.mkv"])
    assert vector @ np.load(tmp_path / "v.npy") == pytest.approx(5, abs=0.01)


def test_arrays_of_frames_work_in_pipelines_and_are_cached_by_content(tmp_path):
    labels = np.array([10, 9] * 4)
    frames = np.array([swinging("across" if y == 10 else "down", i) for i, y in enumerate(labels)])
    pipeline = make_pipeline(FisherVectors(**FAST, cache=tmp_path), LinearSVC())
    assert list(cross_val_score(pipeline, frames, labels, cv=2)) == [1, 1]
    assert len(list(tmp_path.glob("*.npy"))) == 8
    model = pickle.loads(pickle.dumps(ActionClassifier(**FAST).fit(list(frames), labels)))
    samples = [frames[1], "set/across/0.mkv", [frames[0, 0]] * 30]
    assert list(model.classes_) == [9, 10]
    assert list(model.predict(samples)) == [9, 10, -1]
    assert list(np.sign(model.decision_function(samples))) == [-1, 1, 0]
    assert list(np.sign(model.predict_proba(samples)[:, 1] - 0.5)) == [-1, 1, 0]
    found = model.scan(long_frames())
    assert_true_segments(found.assign(label=found.label.map({10: "across", 9: "down"})))
    assert found.start_time.isna().all()


@pytest.mark.parametrize("estimator", [FisherVectors(), ActionClassifier()], ids=repr)
def test_scikit_learns_checks_that_need_no_table_of_numbers(estimator):
    for name in (
        "estimator_cloneable", "estimator_repr", "valid_tag_types", "no_attributes_set_in_init",
        "do_not_raise_errors_in_init_or_set_params", "mixin_order", "get_params_invariance",
        "parameters_default_constructible", "set_params", "estimators_unfitted",
    ):  # fmt: skip
        getattr(estimator_checks, f"check_{name}")(type(estimator).__name__, estimator)


def test_wrong_arguments_are_named_and_an_unreadable_clip_stops_the_work(tmp_path, clips):
    model = FisherVectors.load("model.npz")
    for samples in ("long.mkv", [], ["set"], np.zeros((30, 96, 128, 3), np.uint8), [3.5]):
        with pytest.raises(OptionError):
            model.transform(samples)
    with pytest.raises(OptionError, match="`gaussians` is 0"):
        ActionClassifier(gaussians=0).fit(*clips)
    with pytest.raises(ValueError, match="one class"):
        ActionClassifier().fit(clips[0], ["down"] * 8)
    with pytest.raises(NotFittedError):
        ActionClassifier().scan("long.mkv")
    (tmp_path / "text.mp4").write_text("no video")
    with pytest.raises(KcfError, match=r"text\.mp4"):
        model.transform([tmp_path / "text.mp4", "long.mkv"])


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import kcfcli\nmodel = kcfcli.ActionClassifier.load('model.npz')\n"
        "print(*model.predict(['set/down/1.mkv', 'set/across/0.mkv']))"
    )
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"]).split() == [
        b"down",
        b"across",
    ]
