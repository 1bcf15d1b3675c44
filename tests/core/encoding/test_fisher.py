import numpy as np
import pytest

from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.mixture import Mixture
from kcfcli.core.encoding.projection import Projection, lane_padded
from kcfcli.core.encoding.settings import VectorSettings, parse_descriptors, parse_pyramid
from kcfcli.core.encoding.statistics import CARRY, Statistics, moments
from kcfcli.core.encoding.windows import WindowEncoder, WindowReducer
from kcfcli.core.errors import KcfError, OptionError
from tests.fisher import plain_vector, posteriors, random_codebook, random_mixture, random_rows

CODEBOOK = random_codebook()


def encode(blocks, layout=None):
    encoder = FisherEncoder(CODEBOOK, layout or VectorSettings())
    for rows in blocks:
        encoder.add(rows)
    return encoder.vector()


def assert_same_vector(ours, plain):
    # The square root magnifies rounding near zero, so compare what it was taken of.
    np.testing.assert_allclose(ours * np.abs(ours), plain * np.abs(plain), atol=2e-6)


@pytest.mark.parametrize(("count", "inputs", "outputs"), [(1, 2, 1), (13, 30, 15), (40, 108, 54)])
def test_projection_is_the_centred_product(count, inputs, outputs):
    random = np.random.default_rng(0)
    rows, axes = random.random((count, inputs + 3), "f"), random.random((outputs, inputs), "f")
    mean = random.random(inputs, "f")
    points = Projection(mean, axes).project(rows, 3)
    np.testing.assert_allclose(points[:, :outputs], (rows[:, 3:] - mean) @ axes.T, atol=1e-4)
    assert not points[:, outputs:].any()


@pytest.mark.parametrize(("components", "size"), [(1, 1), (5, 15), (64, 16), (150, 54)])
def test_statistics_match_the_dense_sums(components, size):
    mixture = random_mixture(components, size)
    points = np.random.default_rng(1).normal(0, 0.08, (101, size)).astype(np.float32)
    statistics = Statistics(mixture)
    statistics.add(lane_padded(points))
    q, z, likelihood = posteriors(points, mixture)
    differences = z * np.sqrt(mixture.variances)
    for power, ours in enumerate(moments(statistics.sums[0], mixture)):
        dense = (q[..., None] * differences**power).sum(0)[:, : ours.shape[1]]
        np.testing.assert_allclose(ours, dense, rtol=1e-4, atol=1e-4 * 0.1**power)
    assert statistics.log_likelihood == pytest.approx(likelihood.sum(), rel=1e-5)


def test_a_far_point_goes_to_its_nearest_used_component():
    means = np.array([[0], [1], [2]], np.float32)
    mixture = Mixture(np.array([0.5, 0.5, 0], np.float32), means, np.full((3, 1), 1e-4, "f"))
    statistics = Statistics(mixture)
    statistics.add(lane_padded(np.array([[1000]])))
    assert moments(statistics.sums[0], mixture)[0].ravel().tolist() == [0, 1, 0]


def test_the_vector_is_the_formula():
    rows = random_rows(300)
    vector = encode([rows])
    assert (vector.dtype, vector.shape) == (np.float32, (2 * 5 * 213,))
    assert_same_vector(vector, plain_vector(rows, CODEBOOK))


def test_the_bytes_do_not_depend_on_the_blocks():
    rows = random_rows(CARRY + 777)
    cuts = np.sort(np.random.default_rng(0).integers(len(rows), size=60))
    whole = encode([rows])
    assert encode(np.split(rows, cuts)).tobytes() == whole.tobytes()
    assert_same_vector(whole, plain_vector(rows, CODEBOOK))


def test_no_rows_give_no_values():
    assert encode([random_rows(0)]).shape == (0,)


def test_chosen_descriptors_keep_their_values_and_order():
    rows = random_rows(50)
    chosen = encode([rows], VectorSettings(parse_descriptors("MBH, trajectory")))
    whole = encode([rows])
    np.testing.assert_array_equal(chosen, np.concatenate([whole[:150], whole[-960:]]))


def test_each_cell_of_a_pyramid_is_the_vector_of_its_rows():
    rows = random_rows(400)
    rows[:, 9] *= 0.5
    x, y, t = rows[:, 7:10].T
    cells = encode([rows], VectorSettings(pyramid=parse_pyramid("1x1x1,2x3x1,1x1x2")))
    cells = cells.reshape(9, -1)
    np.testing.assert_array_equal(cells[0], encode([rows]))
    np.testing.assert_array_equal(cells[2], encode([rows[(x >= 0.5) & (y < 1 / 3)]]))
    np.testing.assert_array_equal(cells[5], encode([rows[(x < 0.5) & (y >= 2 / 3)]]))
    np.testing.assert_array_equal(cells[7], encode([rows[t < 0.5]]))
    assert not cells[8].any()


@pytest.mark.parametrize("text", ["", "2x2", "0x1x1", "9x9x9", "1x1x1;2x2x2"])
def test_a_bad_pyramid_is_refused(text):
    with pytest.raises(OptionError, match="--pyramid"):
        VectorSettings(pyramid=parse_pyramid(text))


@pytest.mark.parametrize("length", [1, 5, 20])
def test_each_frame_gets_the_vector_of_its_window(length):
    rows = np.vstack([random_rows(150, frames=(3, 30)), random_rows(20, frames=(70, 75))])
    vectors = []
    encoder = WindowEncoder(CODEBOOK, length, vectors.append)
    for block in np.array_split(rows, 7):
        encoder.add(block)
    encoder.finish(100)
    assert len(vectors) == 100
    for frame, vector in enumerate(vectors):
        start = frame - length // 2
        inside = rows[(start <= rows[:, 0]) & (rows[:, 0] < start + length)]
        if len(inside):
            assert_same_vector(vector, encode([inside]))
        else:
            assert vector is None


def test_windows_need_lines_in_order_and_within_the_frames():
    with pytest.raises(KcfError, match="out of order"):
        WindowEncoder(CODEBOOK, 20, id).add(random_rows(30)[::-1])
    encoder = WindowEncoder(CODEBOOK, 20, id)
    encoder.add(random_rows(30))
    with pytest.raises(KcfError, match="over 20 frames"):
        encoder.finish(20)


def test_windows_are_reduced_and_an_empty_one_is_zeros():
    random, written = np.random.default_rng(0), []
    pca, vectors = (
        Projection(random.random(9, "f"), random.random((2, 9), "f")),
        random.random((150, 9)),
    )
    reducer = WindowReducer(pca, written.append)
    for index, vector in enumerate(vectors):
        reducer.add(vector if index % 7 else None)
    reducer.flush()
    expected = (vectors - pca.mean) @ pca.axes.T
    expected[::7] = 0
    np.testing.assert_allclose(np.vstack(written), expected, atol=1e-5)
