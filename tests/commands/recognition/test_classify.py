import io
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kcfcli.core.jobs.recognition import codebooks
from tests.fisher import random_codebook, random_rows, save_codebook, save_rows
from tests.running import refusal, run
from tests.synthetic import Scene, line, small_scene, write_video

QUICK = ("-K", 4, "-j", 1)


@pytest.fixture
def features(tmp_path):
    for kind, label in enumerate(["=sum", "walk"]):
        for clip in range(4):
            rows = random_rows(120, clip, kind)
            save_rows(tmp_path / "set" / label / f"{clip}.mp4.features.npy", rows)
    return tmp_path / "set"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with videos of two motions, and a model and a cache made of them."""
    folder = tmp_path_factory.mktemp("videos")
    for kind, (motion, velocity) in enumerate([("slide", (2, 0)), ("bounce", (0, 2))]):
        for clip in range(4):
            scene = Scene(160, 128, 24, [line((20, 20, 48, 48), velocity)], seed=4 * kind + clip)
            write_video(folder / ("set" if clip else "new") / motion / f"{clip}.mkv", scene)
    options = ("-K", 1, "-j", 1, "-L", 12, "--pyramid", "1x1x2", "--cache", folder / "cache")
    run("classify", "train", folder / "set", "-o", folder / "model.npz", *options)
    return folder


def table(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


def test_new_videos_get_their_class_and_every_score(trained):
    scores = table(run("classify", "predict", trained / "model.npz", trained / "new").stdout)
    assert list(scores.columns) == ["video", "label", "bounce", "slide"]
    assert list(scores.video) == [
        f"{trained.as_posix()}/new/{m}/0.mkv" for m in ("bounce", "slide")
    ]
    assert list(scores.label) == ["bounce", "slide"]
    assert scores.bounce[0] > 0 > scores.slide[0]


def test_the_model_does_not_depend_on_the_cache_or_the_cores(trained, tmp_path):
    assert len(list((trained / "cache").iterdir())) == 2 * 6
    options = ("-K", 1, "-L", 12, "--pyramid", "1x1x2", "-j", 2, "--cache-size", 0)
    result = run("classify", "train", trained / "set", "-o", tmp_path / "m.npz", *options)
    assert "6 clips don't fit in the cache" in result.stderr
    assert (tmp_path / "m.npz").read_bytes() == (trained / "model.npz").read_bytes()


def test_a_small_cache_holds_the_sample_and_the_rest_is_streamed(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(codebooks, "FEWEST_CLIPS", 2)
    needed = sum(path.stat().st_size for path in (trained / "cache").iterdir())
    options = ("-K", 1, "-L", 12, "-j", 1, "--cache", tmp_path, "--cache-size", 0.75 * needed / 1e9)
    result = run("classify", "train", trained / "set", "-o", tmp_path / "m.npz", *options)
    assert "room for a sample of 3 clips" in result.stderr
    assert "Trained on 6 clips" in result.stderr
    assert 0.4 * needed < sum(p.stat().st_size for p in tmp_path.glob("*.npy")) <= 0.75 * needed


def test_empty_and_unreadable_clips_are_named_and_get_no_label(trained, tmp_path):
    shutil.copy(trained / "new" / "slide" / "0.mkv", tmp_path / "a.mkv")
    write_video(tmp_path / "short.mkv", small_scene(5))
    (tmp_path / "text.mp4").write_text("no video")
    result = run("classify", "predict", trained / "model.npz", tmp_path, "-j", 1, status=1)
    assert "short.mkv: no trajectories" in result.stderr
    assert "text.mp4" in result.stderr
    assert list(table(result.stdout).label) == ["slide", "", ""]
    assert result.stdout.endswith("text.mp4,,,\n")


def test_vectors_from_batch_train_a_model(trained, tmp_path):
    model = trained / "model.npz"
    run("batch", trained / "set", "--codebook", model, "-o", tmp_path, "-j", 1)
    result = run("classify", "crossval", tmp_path / "set", "--codebook", model, "-j", 1)
    assert result.stdout.endswith("accuracy: 1.000 (6/6)\n")
    assert "--codebook" in refusal("classify", "crossval", tmp_path / "set", status=2)
    scores = table(run("classify", "predict", model, tmp_path / "set", "-j", 1).stdout)
    assert list(scores.label) == ["bounce"] * 3 + ["slide"] * 3
    arguments = ("crossval", tmp_path / "set", "--codebook", model, "--pyramid", "1x1x1")
    assert "--pyramid" in refusal("classify", *arguments)
    other = save_codebook(tmp_path / "other.npz", random_codebook(1))
    arguments = ("crossval", tmp_path / "set", "--codebook", other)
    assert "another codebook" in refusal("classify", *arguments)


def test_vectors_serve_only_the_codebook_and_layout_that_made_them(features, tmp_path):
    codebook, model = random_codebook(), tmp_path / "model.npz"
    own = save_codebook(tmp_path / "own.npz", codebook, fps=10.0)
    parts = codebook.vocabularies
    others = [
        save_codebook(tmp_path / "fps.npz", codebook),
        save_codebook(
            tmp_path / "parts.npz",
            replace(codebook, vocabularies=parts | {"HOG": parts["MBHx"]}),
            fps=10.0,
        ),
    ]
    clips = sorted(features.glob("*/*"))
    for clip in clips:
        run("encode", clip, "--codebook", own, "--descriptors=hog", "-o", f"{clip}.fv.npy")
    options = (features, "-j", 1, "--descriptors=hog", "--codebook")
    run("classify", "train", "-o", model, *options, own)
    for other in others:
        assert "another codebook" in refusal("classify", "crossval", *options, other)
        assert "another codebook" in refusal("classify", "train", "-o", model, *options, other)
    assert "--descriptors" in refusal("classify", "crossval", *options, own, "--descriptors=mbhx")

    vector, predict = f"{clips[-1]}.fv.npy", ("classify", "predict", model, features, "-j", 1)
    expected = run(*predict).stdout
    np.save(vector, np.load(vector))  # as another program would write it
    assert run(*predict).stdout == expected
    run("encode", clips[-1], "--codebook", others[1], "--descriptors=hog", "-o", vector)
    assert "3.mp4.features.npy.fv.npy was made with another codebook" in refusal(*predict)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("-L15", "--length is 15 and the codebook was made with 12"),
        ("-K256", "--codebook is fitted already"),
        ("-W7", "--pitch is 7 and the codebook was made with 5"),
        ("--no-stabilize", "--no-stabilize is given and the codebook was made with --stabilize"),
        ("--max-side=99", "--max-side is 99 and the codebook was made without it"),
    ],
)
def test_options_may_not_contradict_the_codebook(trained, option, cause):
    arguments = ("crossval", trained / "set", "--codebook", trained / "model.npz", option)
    assert cause in refusal("classify", *arguments, status=2)


@pytest.mark.parametrize("command", ["batch --dry-run", "classify crossval"])
def test_an_option_at_its_default_may_not_contradict_the_codebook(trained, tmp_path, command):
    codebook = random_codebook()
    shaky = replace(codebook, settings=replace(codebook.settings, stabilize=False))
    path = save_codebook(tmp_path / "shaky.npz", shaky)
    arguments = (*command.split(), trained / "set", "--codebook", path, "-o", tmp_path / "out")
    message = refusal(*arguments, "--stabilize", status=2)
    assert "--stabilize is given and the codebook was made with --no-stabilize" in message


def test_a_file_is_no_cache(trained):
    arguments = ("crossval", trained / "set", "--cache", trained / "model.npz")
    assert "is a file" in refusal("classify", *arguments, status=2)


def test_crossval_counts_an_empty_clip_as_wrong(features, tmp_path):
    (features / "walk" / "still.mp4.features.txt").touch()
    result = run("classify", "crossval", features, *QUICK, "--folds", 2, "-o", tmp_path / "s.csv")
    assert result.stderr.count("still.mp4.features.txt: no trajectories") == 1
    assert [row.split() for row in result.stdout.split("\n\n")[1].splitlines()] == [
        ["true", "\\", "predicted", "=sum", "walk", "(none)"],
        ["=sum", "4", "0", "0"],
        ["walk", "0", "4", "1"],
    ]
    assert result.stdout.endswith("\naccuracy: 0.889 (8/9)\n")
    scores = table((tmp_path / "s.csv").read_text())
    assert list(scores.columns) == ["video", "label", "'=sum", "walk", "true_label", "fold"]
    assert sorted(scores.label) == [""] + ["'=sum"] * 4 + ["walk"] * 4


def test_codebooks_see_only_their_training_clips(features, tmp_path, monkeypatch):
    lines = ["path,label,group"]
    for path in sorted(features.glob("*/*")):
        group, rows = int(path.name[0]) % 2, np.load(path)
        rows[:, 1] = group
        np.save(path, rows)
        lines.append(f"{path.parent.name}\\{path.name[0]}.mp4,{path.parent.name},{group}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    seen, fit = [], codebooks.fit_codebook

    def spy(rows, *rest):
        seen.append((len(rows), set(rows[:, 1].tolist())))
        return fit(rows, *rest)

    monkeypatch.setattr(codebooks, "fit_codebook", spy)
    run("classify", "crossval", features, "--labels", tmp_path / "labels.csv", *QUICK)
    assert seen == [(480, {1}), (480, {0})]


def test_training_goes_on_past_a_bad_clip_with_status_3(features, tmp_path):
    (features / "walk" / "cut.features.txt").write_text("15\t1.0")
    result = run("classify", "train", features, "-o", tmp_path / "m.npz", *QUICK, status=3)
    assert result.stderr.count("cut.features.txt, line 1: the last line is cut off") == 1
    assert "Trained on 8 clips" in result.stderr


def test_too_few_samples_leave_no_model(features, tmp_path):
    message = refusal("classify", "train", features, "-o", tmp_path / "m.npz", "-K", 512, "-j", 1)
    assert "Too few samples: 960" in message
    assert list(tmp_path.iterdir()) == [features]
