"""What release 0.1.0 stored opens whole, gives the same results and is not extracted again.

That release made the folder 0.1.0 from generated clips, in /srv, where OPTIONS are those below:

    kcf codebook clips OPTIONS --max-side 64 -o codebook.npz
    kcf codebook clips OPTIONS --window 4 --window-values 3 -o per-frame.npz
    kcf classify train clips OPTIONS LAYOUT --cache cache -o model.npz
    kcf encode clips/slide/0.mp4 --codebook codebook.npz -o vector.npy
    kcf encode clips/slide/0.mp4 --codebook per-frame.npz --per-frame -o frames.npy
    kcf classify predict model.npz clips -o scores.csv
    kcf batch clips BATCH
    kcf batch clips/rise --codebook model.npz -o out-model

Numbers are compared on that release's own rows, since a faster extractor's differ a little.

Never make these files again. A release that changes a format adds a folder of its own.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kcfcli.core.formats.codebook import load_codebook, pack_codebook
from kcfcli.core.formats.model import load_model
from kcfcli.core.formats.vector import read_origin
from kcfcli.core.jobs.engine import fingerprint
from kcfcli.core.jobs.recognition import cache, reading
from kcfcli.core.video import misread
from tests.batch import outputs, read_report, to_do
from tests.running import refusal, run

OPTIONS = ("-L", 6, "-s", 1, "-t", 2, "-W", 6, "-K", 2)
LAYOUT = ("--pyramid", "1x1x1,1x1x2", "--descriptors", "hof,mbh")
BATCH = ("-o", "out", "--codebook", "codebook.npz", "--feature-format", "npy", "--homographies")
CLIP_TIME = 1_700_000_000_123_456_789  # which git doesn't keep
CLIP = "clips/slide/0.mp4"
ROWS = f"out/{CLIP}.features.npy"
CLIPS = ["clips/rise/0.mp4", "clips/rise/1.mp4", CLIP, "clips/slide/1.mp4"]


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("0.1.0"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for path in Path("clips").rglob("*.*"):
        os.utime(path, ns=(CLIP_TIME, CLIP_TIME))


@pytest.fixture
def extractions(tmp_path, monkeypatch):
    """The videos that get extracted, while the cache takes the clips to be where they were."""
    realpath, run_pooled, videos = os.path.realpath, reading.run_pooled, []

    def as_in_srv(path, **options):
        return realpath(path, **options).replace(str(tmp_path / "clips"), "/srv/clips")

    def counted(job, **rest):
        videos.append(job.video)
        return run_pooled(job, **rest)

    monkeypatch.setattr(os.path, "realpath", as_in_srv)
    monkeypatch.setattr(reading, "run_pooled", counted)
    return videos


def predicted(*arguments):
    run("classify", "predict", "model.npz", "clips", "-j", 1, "-o", "new.csv", *arguments)
    return pd.read_csv("new.csv")


@pytest.mark.parametrize("name", ["codebook.npz", "per-frame.npz", "model.npz"])
def test_every_array_and_setting_is_read(name):
    stored = load_codebook(Path(name))
    arrays = dict(pack_codebook(stored)[1])
    if name == "model.npz":
        svm = load_model(Path(name)).classifier
        arrays |= {"svm_weights": svm.weights, "svm_biases": svm.biases}
    with np.load(name) as file:
        for key in set(file) - {"header"}:
            np.testing.assert_array_equal(arrays[key], file[key])
    settings = stored.codebook.settings
    assert (settings.length, settings.cells, settings.time_cells, settings.pitch) == (6, 1, 2, 6)
    assert stored.max_side == (64 if name == "codebook.npz" else None)


def test_a_codebook_gives_the_same_vector_and_knows_its_old_ones():
    run("encode", ROWS, "--codebook", "codebook.npz", "-o", "new.npy")
    np.testing.assert_allclose(np.load("new.npy"), np.load("vector.npy"), atol=1e-3)
    assert read_origin(Path("new.npy")) == read_origin(Path("vector.npy")) is not None
    result = run("classify", "train", "out/clips", "--codebook", "codebook.npz", "-j1", "-om.npz")
    assert "Trained on 4 clips" in result.stderr


def test_a_per_frame_codebook_gives_the_same_rows():
    options = "--per-frame", "--align=end", "--frames=14"
    run("encode", ROWS, "--codebook", "per-frame.npz", *options, "-onew.npy")
    np.testing.assert_allclose(np.load("new.npy"), np.load("frames.npy"), atol=1e-3)


def test_a_model_gives_the_videos_the_same_labels():
    assert list(predicted().label) == list(pd.read_csv("scores.csv").label)


def test_a_model_has_no_probabilities_until_it_is_trained_again_on_its_codebook():
    assert "release 0.1.0" in run("classify", "scan", "model.npz", "clips", status=1).stderr
    run("classify", "train", "clips", "--codebook=model.npz", "--cache=cache", "-j1", "-onew.npz")
    Path("new.npz").replace("model.npz")
    pd.testing.assert_frame_equal(predicted("--cache=cache"), pd.read_csv("scores.csv"), atol=1e-3)
    assert run("classify", "scan", "model.npz", "clips", "-j1").stdout.startswith("video,start,")


def test_the_cache_gives_the_same_scores_and_only_a_damaged_entry_is_made_again(extractions):
    pd.testing.assert_frame_equal(
        predicted("--cache", "cache"), pd.read_csv("scores.csv"), atol=1e-3
    )
    assert extractions == []
    entry = min(Path("cache").glob("*.npy"))
    entry.write_bytes(entry.read_bytes()[:-1000] + bytes(1000))
    predicted("--cache", "cache")
    assert len(extractions) == 1


def test_a_batch_tracks_again_and_extracts_nothing():
    def extracted():
        names = (name for name in outputs("out") if "boxes" not in name)
        return {name: Path("out", name).stat().st_mtime_ns for name in names}

    def counts():
        return [(row["status"], row["trajectories"]) for row in read_report("out").values()]

    before = extracted(), counts()
    assert to_do("clips", *BATCH) == [CLIP]  # the one with a box
    run("batch", "clips", *BATCH, "-j", 1)
    assert (extracted(), counts()) == before
    assert to_do("clips", *BATCH) == []
    assert to_do("clips", *BATCH, "-E", 9) == CLIPS


def test_vectors_that_ignored_their_models_layout_are_made_again():
    assert len(to_do("clips/rise", "--codebook", "model.npz", "-o", "out-model")) == 2
    assert "--pyramid" in refusal("classify", "predict", "model.npz", "out-model")


def test_features_of_a_video_that_it_misread_are_made_again(monkeypatch, extractions):
    for module in (misread, cache):
        monkeypatch.setattr(module, "was_misread", lambda path, _: path.endswith(CLIPS[0]))
    predicted("--cache", "cache")
    assert extractions == [Path(CLIPS[0]).absolute()]
    assert to_do("clips", *BATCH) == [CLIPS[0], CLIP]


def test_a_new_revision_of_the_extractor_outdates_all(monkeypatch, extractions):
    monkeypatch.setitem(fingerprint.REVISIONS, "exact", 2)
    predicted("--cache", "cache")
    assert len(extractions) == len(CLIPS)
    assert to_do("clips", *BATCH) == CLIPS
