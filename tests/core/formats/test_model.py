import json
import pickle
from contextlib import suppress

import numpy as np
import pytest

from kcfcli.core.encoding.classifier import Classifier
from kcfcli.core.encoding.settings import VectorSettings
from kcfcli.core.errors import KcfError
from kcfcli.core.formats.codebook import StoredCodebook, load_codebook
from kcfcli.core.formats.model import Model, load_model, write_model
from tests.fisher import random_codebook, save_codebook

LAYOUT = VectorSettings(("Trajectory",), ((1, 1, 1), (1, 1, 2)))
WEIGHTS = np.random.default_rng(0).random((2, 90), np.float32)


@pytest.fixture
def path(tmp_path):
    classifier = Classifier(("=a", "größe"), WEIGHTS, WEIGHTS[:, 0])
    with (tmp_path / "model.npz").open("wb") as file:
        write_model(file, Model(StoredCodebook(random_codebook(1), 320, 12.5), LAYOUT, classifier))
    return tmp_path / "model.npz"


def rewrite(path, header=(), **arrays):
    content = dict(np.load(path))
    content["header"] = json.dumps(json.loads(str(content["header"])) | dict(header))
    np.savez(path, **{name: a for name, a in (content | arrays).items() if a is not None})


def test_a_model_reads_back_and_serves_as_a_codebook(path):
    model = load_model(path)
    assert (model.layout, model.classifier.classes) == (LAYOUT, ("=a", "größe"))
    np.testing.assert_array_equal(model.classifier.weights, WEIGHTS)
    stored = load_codebook(path)
    assert (stored.max_side, stored.fps) == (320, 12.5)
    ours, given = (each.vocabularies["HOF"] for each in (stored.codebook, random_codebook(1)))
    np.testing.assert_array_equal(ours.projection.axes, given.projection.axes)
    np.testing.assert_array_equal(ours.mixture.variances, given.mixture.variances)


def test_a_codebook_is_no_model(tmp_path):
    with pytest.raises(KcfError, match=r"is a codebook, where a model is .* `kcf classify train`"):
        load_model(save_codebook(tmp_path / "c.npz", random_codebook(1)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"header": {"version": 3}}, "later release"),
        ({"header": {"classes": ["a"]}}, "differ in number"),
        ({"header": {"trajectories": {"length": 10}}}, "PCA takes 30 values"),
        ({"HOG_gmm_means": None}, "lacks HOG_gmm_means"),
        ({"HOG_gmm_variances": np.zeros((1, 48))}, "variance"),
        ({"svm_weights": WEIGHTS * np.nan}, "aren't numbers"),
        ({"svm_weights": WEIGHTS[:, :5]}, "doesn't fit the codebook"),
        ({"svm_weights": np.array([{}], object)}, "damaged"),
    ],
)
def test_a_wrong_part_is_named(path, change, cause):
    rewrite(path, **change)
    with pytest.raises(KcfError, match=f"model.npz.*{cause}"):
        load_model(path)


@pytest.mark.parametrize("content", [b"", b"text", pickle.dumps([1])])
def test_another_kind_of_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(KcfError, match="not a kcf model"):
        load_model(path)


def test_damage_is_refused_or_harmless(path):
    whole, random = path.read_bytes(), np.random.default_rng(0)
    path.write_bytes(whole[:-1000])
    with pytest.raises(KcfError, match="damaged"):
        load_model(path)
    read = 0
    for at in [*random.integers(3000, size=40), *random.integers(-5000, 0, 110)]:
        damaged = bytearray(whole)
        damaged[at] ^= 1 << random.integers(8)
        path.write_bytes(damaged)
        with suppress(KcfError):
            np.testing.assert_array_equal(load_model(path).classifier.weights, WEIGHTS)
            read += 1
    assert read < 100
