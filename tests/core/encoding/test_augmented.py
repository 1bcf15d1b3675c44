import numpy as np
import pytest

from kcfcli.core.encoding import classifier, direction, places
from kcfcli.core.encoding.codebook import fit_codebook
from kcfcli.core.encoding.fisher import FisherEncoder, fisher_vector
from kcfcli.core.encoding.mirror import mirror_matrix
from kcfcli.core.encoding.settings import ClassifierSettings, CodebookSettings
from kcfcli.core.formats.codebook import load_codebook
from kcfcli.core.trajectories.settings import TrajectorySettings
from tests.core.trajectories import plain
from tests.fisher import SETTINGS, posteriors, random_rows, save_codebook

ROWS = random_rows(700)
NEW = random_rows(700, seed=1)  # The gradients of the fitted rows are only rounding noise.


def plain_places(rows):
    frames, positions = rows[:, 0].astype(float), rows[:, 7:9].astype(float)
    age = frames[:, None] - frames
    weights = np.where(age >= 0, np.exp(-np.abs(age) / 15), 0)
    weights /= weights.sum(axis=1, keepdims=True)
    mean = weights @ positions
    deviation = np.sqrt(weights @ positions**2 - mean**2)
    return np.hstack([4 * positions - 2, (positions - mean) / (deviation + 0.02)])


def mirrored(rows):
    image = rows.copy()
    image[:, 7] = 1 - rows[:, 7]
    for name, columns in SETTINGS.columns.items():
        image[:, columns] = rows[:, columns] @ mirror_matrix(name, SETTINGS).T
    return image


@pytest.fixture(scope="module")
def codebook():
    sample = np.hstack([ROWS, plain_places(ROWS)], dtype=np.float32)
    return fit_codebook(sample, SETTINGS, CodebookSettings(5, encoding="augmented"))


def encoded(codebook, *blocks, pyramid=((1, 1, 1),)):
    encoder = FisherEncoder(codebook, codebook.layout(None, pyramid))
    for rows in blocks:
        encoder.add(rows)
    return encoder.vector()


def test_the_mirror_matrices_give_a_mirrored_videos_histograms():
    settings = TrajectorySettings(patch=12, cells=3, time_cells=1)
    grey, flow = plain.texture(12, 12), np.random.default_rng(0).normal(size=(2, 12, 12))
    images = (grey, flow), (grey[:, ::-1], flow[..., ::-1] * [[[-1]], [[1]]])
    own, other = (plain.describe(plain.votes(*image), (6, 6), settings) for image in images)
    for name, a, b in zip(["HOG", "HOF", "MBHx", "MBHy"], own, other, strict=True):
        np.testing.assert_allclose(mirror_matrix(name, settings) @ a, b, atol=1e-9)


def test_places_follow_the_recent_rows_and_start_anew_with_a_clip():
    placer = places.Placer()
    placed = [*map(placer.add, np.array_split(np.vstack([ROWS, ROWS]), 37)), placer.flush()]
    found = np.vstack([each[1] for each in placed if each])
    np.testing.assert_allclose(found, np.tile(plain_places(ROWS), (2, 1)), atol=1e-5)


def test_the_vector_is_that_of_the_clip_with_its_mirror_image(codebook):
    def gradients(rows, name):
        pca, mixture = (vars(codebook.vocabularies[name])[k] for k in ("projection", "mixture"))
        points = (rows[:, SETTINGS.columns[name]] - pca.mean) @ pca.axes.T
        q, z, _ = posteriors(np.hstack([points, plain_places(rows)]), mixture)
        q[q < 1e-3] = 0
        return np.einsum("nk,nkd->kd", q, np.dstack([z, (z**2 - 1) / np.sqrt(2)]))[:3]

    rows, expected = NEW, []
    for sign in (1, -1):
        for name in codebook.vocabularies:
            g = gradients(rows, name) + sign * gradients(mirrored(rows), name)
            g /= np.abs(g).sum(axis=1, keepdims=True) + 0.01 * g.shape[1]
            expected.append(np.sign(g) * np.sqrt(np.abs(g) / np.abs(g).sum()))
    vector = encoded(codebook, rows)
    assert len(vector) == codebook.vector_length(codebook.layout())
    np.testing.assert_allclose(vector, np.concatenate(expected, axis=None), atol=2e-3)


def test_a_mirror_keeps_the_even_half_and_negates_the_odd_in_every_cell(codebook):
    pyramid = (1, 1, 1), (3, 2, 1)
    own, image = (encoded(codebook, r, pyramid=pyramid) for r in (NEW, mirrored(NEW)))
    np.testing.assert_allclose(image.reshape(2, -1), own.reshape(2, -1) * [[1], [-1]], atol=2e-3)


def test_neither_calls_nor_a_file_change_the_vector_and_frames_add_up(codebook, tmp_path):
    vector = encoded(codebook, NEW)
    np.testing.assert_array_equal(encoded(codebook, *np.array_split(NEW, 23)), vector)
    loaded = load_codebook(save_codebook(tmp_path / "c.npz", codebook)).codebook
    np.testing.assert_array_equal(encoded(loaded, NEW), vector)
    encoder, parts = FisherEncoder(codebook, codebook.layout()), []
    for rows in (NEW[NEW[:, 0] < 25], NEW[NEW[:, 0] >= 25]):
        encoder.add(rows)
        parts.append(encoder.take_sums())
    sums = {name: parts[0][name] + parts[1][name] for name in parts[0]}
    np.testing.assert_allclose(fisher_vector(codebook, sums), vector, atol=1e-3)


def test_the_fit_is_that_of_the_sample_with_its_mirror_image(codebook):
    vocabulary, both = codebook.vocabularies["HOF"], np.vstack([ROWS, mirrored(ROWS)])
    samples = both[:, SETTINGS.columns["HOF"]]
    points = vocabulary.projection.project(samples)[:, :44]
    leading = np.linalg.eigvalsh(np.cov(samples.T))[::-1][:44]
    np.testing.assert_allclose(points.var(axis=0), 0.5 * leading / leading.mean(), rtol=1e-3)
    mixture = vocabulary.mixture
    q = posteriors(
        np.hstack([points, np.vstack([plain_places(r) for r in np.split(both, 2)])]), mixture
    )[0]
    np.testing.assert_allclose(mixture.weights, q.mean(axis=0), atol=0.01)
    np.testing.assert_allclose(mixture.means[:, :44], q.T @ points / q.sum(0)[:, None], atol=0.1)
    assert (mixture.variances[:, :44] > 0.45 * points.var(axis=0)).all()


@pytest.mark.parametrize("most", [3000, 40])
def test_only_classes_that_differ_from_their_mirror_images_see_direction(monkeypatch, most):
    monkeypatch.setattr(direction, "MOST_CLIPS", most)
    random = np.random.default_rng(0)
    labels = np.repeat(["left", "right", "run", "wave"], 20)
    even, odd = random.normal(size=(2, 3, 300))[:, np.repeat([0, 0, 1, 2], 20)]
    facing = np.concatenate([np.repeat([1, -1], 20), random.choice([1, -1], 40)])
    vectors = np.hstack([even, odd * facing[:, None]]) + 2 * random.normal(size=(80, 600))
    vectors = (vectors / 40).astype(np.float32)
    kernels, members = classifier.linear_kernels(vectors, 2), np.arange(0, 80, 4 / 3).astype(int)
    duals = classifier.train(kernels, members, labels[members].tolist(), ClassifierSettings())
    assert duals.directed == ("left", "right")
    scores = np.array([duals.classifier(vectors).scores(vector) for vector in vectors])
    np.testing.assert_allclose([duals.scores(kernels[:, n]) for n in range(80)], scores, atol=1e-4)
    assert (np.array(duals.classes)[scores.argmax(axis=1)] == labels).all()
