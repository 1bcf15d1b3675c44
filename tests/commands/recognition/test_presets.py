"""The fast preset, the augmented encoding and shot cuts, through the commands."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import kcfcli
from tests.fisher import random_rows, save_rows
from tests.running import feature_rows, refusal, run
from tests.synthetic import Scene, line, small_scene, write_video

FAST = ("--preset", "fast")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("presets") / "clip.mp4", small_scene(30))


def header(path):
    return json.loads(str(np.load(path)["header"]))


def test_fast_lines_are_the_same_from_the_command_a_batch_and_the_api(clip, tmp_path):
    points = tmp_path / "points.npy"
    extras = ("--points", points, "--render", tmp_path / "trails.png", "--threads", 2)
    text = run("trajectories", clip, *FAST, *extras).stdout
    rows = feature_rows(text)
    assert rows.shape[1] == 436
    assert sorted(set(rows[:, 0])) == [12, 16, 20, 24, 28]
    np.testing.assert_allclose(np.load(points)[:, 1:].reshape(-1, 7, 2).mean(1), rows[:, 1:3], 1e-4)
    found = np.concatenate(list(kcfcli.trajectories(clip, preset="fast", threads=1)))
    np.testing.assert_allclose(found, rows, atol=1e-5)
    run("batch", clip, *FAST, "-o", tmp_path / "out", "-j", 1)
    assert next((tmp_path / "out").rglob("*.features.txt")).read_text() == text


def test_twice_the_size_and_rate_give_the_same_rows(tmp_path):
    frames = list(small_scene(13))
    large = [np.kron(frame, np.ones((2, 2, 1), np.uint8)) for frame in frames for _ in range(2)]
    small, large = (
        feature_rows(
            run("trajectories", write_video(tmp_path / f"{fps}.mkv", f, fps), *FAST).stdout
        )
        for f, fps in [(frames, 30), (large, 60)]
    )
    assert abs(len(large) - len(small)) <= 2
    ours, theirs = (rows[rows[:, 5].argmax()] for rows in (small, large))
    np.testing.assert_allclose(theirs[:7], 2 * ours[:7] + [0, 0.5, 0.5, 0, 0, 0, 0], rtol=0.02)
    np.testing.assert_allclose(theirs[7:], ours[7:], atol=0.02)


@pytest.mark.parametrize(("made", "other"), [("fast", "exact"), ("exact", "fast")])
def test_features_of_one_preset_are_never_taken_for_the_others(clip, tmp_path, made, other):
    files = {preset: tmp_path / f"{preset}.txt" for preset in (made, other)}
    for preset, path in files.items():
        run("trajectories", clip, "--preset", preset, "-o", path)
    fit = ("--preset", other, "-K", 2, "-j", 1, "-o", tmp_path / "codebook.npz")
    assert f"with --preset {made}" in refusal("codebook", files[made], *fit)
    run("codebook", files[other], *fit)
    encode = ("--codebook", tmp_path / "codebook.npz", "-o", tmp_path / "vector.npy")
    assert f"with --preset {made}" in refusal("encode", files[made], *encode)
    run("encode", files[other], *encode)


@pytest.mark.parametrize("option", [("-L", 15), ("-W", 3), ("--max-side", 99), ("--fps", 5)])
def test_options_that_do_not_apply_are_refused(clip, option):
    assert "apply to --preset fast" in refusal("trajectories", clip, *FAST, *option, status=2)


@pytest.mark.parametrize("options", [{"patch": 16}, {"max_side": 99}, {"keypoints": "orb"}])
def test_the_api_refuses_them_too(clip, options):
    with pytest.raises(kcfcli.OptionError, match="apply to"):
        kcfcli.trajectories(clip, preset="fast", **options)


@pytest.mark.parametrize(("preset", "span"), [("exact", 15), ("fast", 12)])
def test_only_rows_that_span_a_cut_are_left_out_and_only_when_asked(preset, span):
    frames = [*small_scene(18), *(255 - frame for frame in small_scene(20, seed=1))]
    every, split = (
        np.concatenate(list(kcfcli.trajectories(frames, preset=preset, **options)))
        for options in ({}, {"split_shots": True})
    )
    spans_cut = (every[:, 0] - span < 18) & (every[:, 0] >= 18)
    assert spans_cut.any()
    np.testing.assert_array_equal(split, every[~spans_cut])


def test_classes_that_differ_only_in_direction_or_place_are_told_apart(tmp_path):
    courses = {
        "left": ((60, 30), (-2, 0)),
        "right": ((36, 30), (2, 0)),
        "west": ((10, 10), (0, 2)),
        "east": ((86, 10), (0, 2)),
    }
    for seed in range(16):
        label, (corner, velocity) = list(courses.items())[seed % 4]
        scene = Scene(128, 96, 13, [line((*corner, 32, 32), velocity)], seed=seed)
        write_video(tmp_path / ("set" if seed > 3 else "new") / label / f"{seed}.avi", scene)
    model = tmp_path / "model.npz"
    trained = run("classify", "train", tmp_path / "set", *FAST, "-j", 1, "-o", model)
    assert "told apart for east, left, right, west" in trained.stderr
    assert header(model)["trajectories"].items() >= {("preset", "fast"), ("split_shots", True)}
    scores = pd.read_csv(io.StringIO(run("classify", "predict", model, tmp_path / "new").stdout))
    assert list(scores.label) == sorted(courses)
    conflict = ("--codebook", model, "--preset", "exact")
    assert "made with fast" in refusal("classify", "crossval", tmp_path, *conflict, status=2)


def test_each_command_has_its_own_default_encoding(tmp_path):
    for seed in range(4):
        save_rows(
            tmp_path / "set" / "ab"[seed % 2] / f"{seed}.npy", random_rows(99, seed, seed % 2)
        )

    def made(name, *command):
        run(*command, tmp_path / "set", "-K", 2, "-j", 1, "-o", tmp_path / name)
        return np.load(tmp_path / name)

    for encoding, version, means in [
        ("plain", 1, made("plain.npz", "codebook")["HOG_gmm_means"]),
        ("augmented", 2, made("augmented.npz", "classify", "train")["HOG_gmm_means"]),
    ]:
        other = ("classify", "train") if encoding == "plain" else ("codebook",)
        asked = made("asked.npz", *other, "--encoding", encoding)
        np.testing.assert_array_equal(asked["HOG_gmm_means"], means)
        assert header(tmp_path / "asked.npz")["version"] == version


@pytest.mark.parametrize("flags", ["-W 4", "--preset fast", "--fps 20 --no-stabilize"])
def test_a_batchs_features_serve_only_with_the_options_that_made_them(clip, tmp_path, flags):
    out, codebook = tmp_path / "out", tmp_path / "codebook.npz"
    run("batch", clip, *flags.split(), "-j", 1, "-o", out)
    fit = ("-K", 2, "-j", 1, "-o", codebook)
    assert f"train with {flags}," in refusal("codebook", out, *fit)
    run("codebook", out, *flags.split(), "--encoding", "augmented", *fit)
    [features] = out.rglob("*.features.txt")
    encode = ("encode", features, "--codebook", codebook, "-o", tmp_path / "vector.npy")
    run(*encode)
    run("batch", clip, "-j", 1, "-o", out)
    assert f"extracted with the default options, but would be used with {flags};" in refusal(
        *encode
    )
    run("trajectories", clip, *flags.split(), "-o", features)  # The journal knows nothing of these.
    run(*encode)


def test_a_wrong_folder_or_length_is_told_with_its_remedy(tmp_path):
    for seed in range(2):
        save_rows(tmp_path / "set" / "clips" / f"{seed}.npy", random_rows(99, seed))
    fit = (tmp_path / "set", "-K", 2, "-j", 1, "-o", tmp_path / "made.npz")
    assert "the one class 'clips'. Give the folder" in refusal("classify", "train", *fit)
    assert "Fit or train with the -L" in refusal("codebook", *fit, "-L", 10)
