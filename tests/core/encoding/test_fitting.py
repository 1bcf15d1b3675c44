import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import GaussianMixture
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from kcfcli.core.encoding import classifier, em
from kcfcli.core.encoding.codebook import fit_codebook
from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.projection import lane_padded
from kcfcli.core.encoding.sampling import EvenSample, Reservoir
from kcfcli.core.encoding.settings import ClassifierSettings, CodebookSettings
from kcfcli.core.errors import KcfError
from tests.fisher import SETTINGS, random_mixture, random_rows


@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_em_steps_are_those_of_scikit_learn():
    points = np.random.default_rng(0).normal(0, 0.1, (2000, 6)).astype(np.float32)
    mixture = random_mixture(7, 6)
    peer = GaussianMixture(
        7, covariance_type="diag", max_iter=5, tol=0, reg_covar=0, weights_init=mixture.weights,
        means_init=mixture.means, precisions_init=1 / mixture.variances,
    ).fit(points)  # fmt: skip
    for _ in range(5):
        mixture, likelihood = em.em_step(mixture, lane_padded(points), np.zeros(6))
    np.testing.assert_allclose(mixture.weights, peer.weights_, rtol=1e-3)
    np.testing.assert_allclose(mixture.means, peer.means_, atol=1e-4)
    np.testing.assert_allclose(mixture.variances, peer.covariances_, rtol=1e-3)
    assert likelihood == pytest.approx(peer.lower_bound_, abs=1e-4)


def test_a_known_mixture_is_found():
    random = np.random.default_rng(0)
    means, deviations = np.array([[-4, 0], [0, 3], [5, -1]]), np.array([0.5, 1, 0.7])
    which = random.choice(3, 9000, p=[0.2, 0.3, 0.5])
    points = means[which] + deviations[which, None] * random.normal(size=(9000, 2))
    mixture = em.fit_mixture(points.astype(np.float32), 3, seed=0)
    order = mixture.means[:, 0].argsort()
    np.testing.assert_allclose(mixture.weights[order], [0.2, 0.3, 0.5], atol=0.02)
    np.testing.assert_allclose(mixture.means[order], means, atol=0.06)
    np.testing.assert_allclose(np.sqrt(mixture.variances[order]).T, [deviations] * 2, atol=0.05)


def test_a_codebook_halves_each_descriptor_and_ignores_the_threads():
    rows, fitting = random_rows(500), CodebookSettings(gaussians=4)
    one, three = (fit_codebook(rows, SETTINGS, fitting, threads=count) for count in (1, 3))
    assert [len(each.projection.axes) for each in one.vocabularies.values()] == [15, 48, 54, 48, 48]
    for name, vocabulary in one.vocabularies.items():
        assert (
            vocabulary.mixture.means.tobytes() == three.vocabularies[name].mixture.means.tobytes()
        )
    points = one.vocabularies["HOG"].projection.project(rows, 40)
    spectrum = np.linalg.eigvalsh(np.cov(rows[:, 40:136].T))[::-1]
    np.testing.assert_allclose(np.cov(points.T), np.diag(spectrum[:48]), atol=1e-6)


def test_identical_rows_give_a_usable_codebook():
    codebook = fit_codebook(random_rows(1).repeat(200, 0), SETTINGS, CodebookSettings(gaussians=4))
    encoder = FisherEncoder(codebook, codebook.layout())
    encoder.add(random_rows(20, seed=1))
    assert np.linalg.norm(encoder.vector()) == pytest.approx(5**0.5)


def test_too_few_samples_are_named():
    with pytest.raises(KcfError, match=r"Too few samples: 300 trajectories.* 256 Gaussians"):
        fit_codebook(random_rows(300), SETTINGS, CodebookSettings())


def test_a_reservoir_is_uniform_whatever_the_blocks():
    rows, samples = np.arange(20_000)[:, None], []
    for blocks in (1, 333):
        reservoir = Reservoir(1000, [5])
        for block in np.array_split(rows, blocks):
            reservoir.add(block)
        samples.append(reservoir.rows())
    np.testing.assert_array_equal(*samples)
    assert len(np.unique(samples[0])) == 1000
    assert np.histogram(samples[0], 4)[0].min() > 200
    assert np.histogram(samples[0][:200], 4)[0].min() > 30


@given(st.lists(st.integers(1, 60), min_size=1, max_size=12), st.integers(1, 200))
def test_clips_give_even_shares_in_any_order(counts, size):
    drawn = []
    for order in (range(len(counts)), reversed(range(len(counts)))):
        sample = EvenSample(size)
        for clip in order:
            sample.add(clip, np.array([[clip, row] for row in range(counts[clip])]))
        drawn.append(sample.draw(size, range(len(counts))))
    np.testing.assert_array_equal(*drawn)
    assert len(drawn[0]) == min(size, sum(counts))
    shares = np.bincount(drawn[0][:, 0], minlength=len(counts))
    assert (shares >= np.minimum(counts, shares.max() - 1)).all()


def test_the_classifier_is_a_one_against_rest_linear_svm(monkeypatch):
    monkeypatch.setattr(classifier, "BLOCK", 16)
    random = np.random.default_rng(0)
    vectors = (random.normal(size=(60, 80)) / 9).astype(np.float32)
    members = random.permutation(60)[:45]
    labels = ["abc"[member % 3] for member in members]
    kernel = classifier.linear_kernels(vectors, threads=2)
    duals = classifier.train(kernel, members, labels, ClassifierSettings(), threads=2)
    peer = OneVsRestClassifier(SVC(C=100, kernel="linear")).fit(vectors[members], labels)
    expected, trained = peer.decision_function(vectors), duals.classifier(vectors)
    np.testing.assert_allclose([duals.scores(kernel[:, n]) for n in range(60)], expected, atol=5e-3)
    np.testing.assert_allclose([trained.scores(vector) for vector in vectors], expected, atol=5e-3)
