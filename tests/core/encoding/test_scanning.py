from itertools import groupby, product

import numpy as np
import pytest
from scipy.special import softmax

from kcfcli.core.encoding import classifier
from kcfcli.core.encoding.calibration import calibrate, fit_temperature, probabilities
from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.scanning import Scanner, Windows, best_path, find_segments
from kcfcli.core.encoding.settings import ClassifierSettings, parse_pyramid
from tests.fisher import random_codebook, random_rows


@pytest.mark.parametrize("pyramid", ["1x1x1", "2x1x1,1x2x3"])
def test_a_window_scores_as_its_rows_would_as_a_clip(pyramid):
    codebook = random_codebook(2)
    layout = codebook.layout(pyramid=parse_pyramid(pyramid))
    weights = np.random.default_rng(0).normal(size=(2, codebook.vector_length(layout)))
    svm = classifier.Classifier(("a", "b"), weights.astype(np.float32), np.ones(2, np.float32))
    rows = np.vstack([random_rows(300, frames=(15, 60)), random_rows(200, frames=(150, 170))])
    scanner = Scanner(codebook, layout, svm, window=36, span=15)
    for block in np.array_split(rows, 7):
        scanner.add(block)
    windows = scanner.finish(190)
    assert (windows.stride, windows.strides, windows.ends[-1]) == (4, 9, 189)
    assert np.flatnonzero(~windows.moving).tolist() == [*range(60, 135), *range(170, 190)]
    strides = (rows[:, 0] - 8) // 4
    for index, scores in enumerate(windows.scores):
        first, stop = max(index - 4, 0), min(index + 5, 48)
        rows[:, 9] = (strides + 0.5 - first) / (stop - first)
        encoder = FisherEncoder(codebook, layout)
        encoder.add(rows[(first <= strides) & (strides < stop)])
        expected = svm.scores(encoder.vector()) if encoder.count else [np.nan] * 2
        np.testing.assert_allclose(scores, expected, atol=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_the_path_is_the_best_of_all(seed):
    gains, costs = np.random.default_rng(seed).normal(size=(6, 3)), np.array([0.8, 0.8, 0])

    def worth(path):
        return gains[range(6), path].sum() - sum(costs[state] for state, _ in groupby(path))

    assert tuple(best_path(gains, costs)) == max(product(range(3), repeat=6), key=worth)


def segments(first_class, still=()):
    """The start, end and label of each segment, with windows of nine strides of ten frames."""
    shares = np.column_stack([first_class, 1 - np.array(first_class)])
    moving = np.ones(10 * len(shares), bool)
    moving[list(still)] = False
    return [each[:3] for each in find_segments(Windows(10, 9, shares, moving), shares, 0.65)]


def test_labels_do_not_flicker_and_doubt_gives_no_segment():
    sure, doubtful = [0.9] * 30, [0.45, 0.55] * 30
    assert segments([*sure, 0.1, 0.2, *sure, *[0.1] * 30]) == [(0, 619, 0), (620, 919, 1)]
    assert segments(sure + doubtful + sure) == [(0, 299, 0), (900, 1199, 0)]
    assert segments(doubtful) == []


def test_a_long_pause_parts_segments_at_its_very_frames_and_a_short_one_does_not():
    still = [*range(4), *range(203, 357), *range(500, 520)]
    assert segments([0.9] * 70, still) == [(4, 202, 0), (357, 699, 0)]


def test_the_temperature_that_made_the_labels_is_found():
    random = np.random.default_rng(0)
    scores = random.normal(size=(5000, 4))
    shares = softmax(scores / 0.4, axis=1)
    np.testing.assert_allclose(probabilities(scores, 0.4), shares)
    truths = random.multinomial(1, shares).argmax(axis=1)
    assert fit_temperature(scores, truths) == pytest.approx(0.4, rel=0.05)


def test_a_few_clips_that_are_all_right_give_no_certainty():
    scores = np.array([[1.0, -1], [-1, 1]] * 3)
    temperature = fit_temperature(scores, np.array([0, 1] * 3))
    assert probabilities(scores, temperature)[0, 0] == pytest.approx(7 / 8, abs=1e-3)


def test_near_copies_in_a_group_do_not_vouch_for_each_other():
    """The vectors are noise, so only a leak can make a model sure."""
    vectors = np.repeat(np.random.default_rng(0).normal(size=(40, 300)), 3, axis=0) / 300**0.5
    kernels, groups = classifier.linear_kernels(vectors.astype(np.float32)), np.arange(120) // 3
    problem = kernels, np.arange(120), ["ab"[group % 2] for group in groups], ClassifierSettings()
    assert calibrate(*problem, 1, groups.tolist()) > 0.5 > calibrate(*problem, 1, range(120))
