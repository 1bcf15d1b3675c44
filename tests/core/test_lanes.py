import numpy as np
import pytest

from kcfcli.core import lanes
from kcfcli.core.compiled import kernel
from kcfcli.core.lanes import LANES, filters, load, native, padded, store
from kcfcli.core.lanes.bounds import CHECK_BOUNDS


@pytest.fixture
def floats():
    return np.random.default_rng(0).normal(0, 9, (16, LANES)).astype(np.float32)


@kernel
def arithmetic(given, out):
    a, b = load(given, 0, 0), load(given, 1, 0)
    running = lanes.splat(1.0)
    running += a
    store(out, 0, 0, (2 - a) * b + running / 4)
    store(out, 1, 0, lanes.sqrt(abs(-a)))
    store(out, 2, 0, lanes.where((a < b) & ~(b >= 3) | (a == 0), a, -1))
    store(out, 3, 0, lanes.minimum(lanes.maximum(a, -2), b))
    store(out, 4, 0, lanes.floor(a) + lanes.rint(b))
    store(out, 5, 0, lanes.to_float((lanes.to_int(a) * 3 + lanes.lane_index() << 2 >> 1) & 255))
    store(out, 6, 0, lanes.reinterpret(lanes.reinterpret(a) & 0x7FFFFFFF))
    return lanes.total(a), lanes.highest(lanes.to_int(a)), lanes.lane(a, 3)


def test_arithmetic_matches_numpy(floats):
    out = np.zeros((7, LANES), np.float32)
    reduced = arithmetic(floats, out)
    a, b = floats[:2]
    expected = [
        (2 - a) * b + (1 + a) / 4,
        np.sqrt(abs(a)),
        np.where((a < b) & (b < 3), a, -1),
        np.minimum(np.maximum(a, -2), b),
        np.floor(a) + np.rint(b),
        (a.astype(int) * 3 + np.arange(LANES)) * 2 & 255,
        abs(a),
    ]
    np.testing.assert_allclose(out, expected, rtol=1e-5)
    np.testing.assert_allclose(reduced, [a.sum(), int(a.max()), a[3]], rtol=1e-5)


@kernel
def below(limit):
    mask = lanes.lane_index() < limit
    return lanes.mask_bits(mask), lanes.all_lanes(mask)


def test_masks_reduce_to_bits():
    assert below(0) == (0, False)
    assert below(3) == (7, False)
    assert below(16) == (65535, True)


@kernel
def rearrange(given, indices, out):
    a, b, order = load(given, 0, 0), load(given, 1, 0), load(indices, 0)
    store(out, 0, 0, lanes.pick(a, order))
    store(out, 1, 0, lanes.pick(b, lanes.lane_index() & 3))
    store(out, 2, 0, lanes.gather(given, order, 15 - order) + lanes.gather(given, 2, order))
    c, d, e = load(given, 2, 0), load(given, 3, 0), load(given, 4, 0)
    interleaved = lanes.transpose_fours((a, b, c, d))
    ranked = lanes.merge(lanes.merge((a,), (b,)), lanes.merge(lanes.merge((c,), (d,)), (e,)))
    for i in range(4):
        store(out, 3 + i, 0, interleaved[i])
    for i in range(5):
        store(out, 7 + i, 0, ranked[i])


def test_rearrangements_match_numpy(floats):
    order = np.random.default_rng(1).integers(0, LANES, LANES, np.int32)
    out = np.zeros((12, LANES), np.float32)
    rearrange(floats, order, out)
    np.testing.assert_array_equal(out[0], floats[0, order])
    np.testing.assert_array_equal(out[1], np.tile(floats[1, :4], 4))
    np.testing.assert_array_equal(out[2], floats[order, 15 - order] + floats[2, order])
    np.testing.assert_array_equal(out[3:7].reshape(4, 4, 4), floats[:4].reshape(4, 4, 4).T)
    np.testing.assert_array_equal(out[7:], np.sort(floats[:5], axis=0))


@kernel
def add_neighbours(image):
    second_bytes = lanes.gather(image, 0, lanes.lane_index()) >> 8 & 255
    store(image, 1, 0, load(image, 0, -1) + second_bytes)


def test_bytes_widen_and_margins_are_readable():
    image = padded((2, LANES), np.uint8)
    image[0] = np.arange(1, 17) * 7
    add_neighbours(image)
    np.testing.assert_array_equal(image[1], np.convolve(image[0], [1, 0, 1], "same"))


def test_padded_rows_are_aligned():
    image = padded((3, 5, 37))
    assert image.shape == (3, 5, 37)
    assert [image.ctypes.data % 64, image.strides[1] % 64] == [0, 0]


@kernel
def gather_neighbours(given, out):
    left, right = lanes.gather_pairs(given, lanes.lane_index(), 4)
    store(out, 0, 0, left - right)
    left, right = lanes.gather_pairs(given, 3, 14 - native.lane_index())
    store(out, 1, 0, left - right)


def test_pairs_are_gathered_at_either_width(floats):
    out = np.zeros((2, LANES), np.float32)
    gather_neighbours(floats, out)
    flat, columns = floats.ravel(), 62 - np.arange(native.WIDTH)
    np.testing.assert_array_equal(out[0], floats[:, 4] - floats[:, 5])
    np.testing.assert_array_equal(out[1, : native.WIDTH], flat[columns] - flat[columns + 1])
    assert not out[1, native.WIDTH :].any()


@kernel
def smooth(given, along, downwards):
    around = filters.across(3, given, 1, 0)
    store(along, 0, 0, filters.even_filter((3.0, 2.0, 0.5, 4.0), around))
    store(along, 1, 0, filters.odd_filter((3.0, 2.0, 0.5, 4.0), around))
    store(downwards, 0, 0, filters.even_filter((1.0, 2.0), filters.down(3, given[0], 0, LANES)))
    store(downwards, 1, 0, filters.down(3, given[0], 1, 2 * LANES)[2])


def test_filters_match_numpy(floats):
    along, downwards = np.zeros((2, LANES), np.float32), np.zeros((2, native.WIDTH), np.float32)
    smooth(floats, along, downwards)
    flat = floats.ravel()
    even, odd = [4, 0.5, 2, 3, 2, 0.5, 4], [-4, -0.5, -2, 0, 2, 0.5, 4]
    np.testing.assert_allclose(
        along, [np.correlate(flat[13:35], t) for t in (even, odd)], atol=1e-4
    )
    expected = np.array([2 * floats[0] + floats[1] + 2 * floats[2], flat[65:81]])
    np.testing.assert_allclose(downwards, expected[:, : native.WIDTH], atol=1e-4)


# How many elements each way of touching memory spans.
WAYS = {
    "load": LANES,
    "native load": native.WIDTH,
    "gather": LANES,
    "gather pairs": LANES + 1,
    "down": native.WIDTH + 3,
    "read": 1,
    "write": 1,
    "store": LANES,
}


@kernel
def reach(image, how, y, x):
    """Touch the pixels from (y, x) on in one of WAYS, through a view as kernels do."""
    row = image[y]
    if how == 0:
        return lanes.total(load(row, x))
    if how == 1:
        return lanes.total(native.load(row, x))
    if how == 2:
        return lanes.total(lanes.gather(row, lanes.lane_index() + x))
    if how == 3:
        return lanes.total(lanes.gather_pairs(row, lanes.lane_index() + x)[1])
    if how == 4:
        return lanes.total(filters.down(2, row, x, 3)[1])
    if how == 5:
        return row[np.uint64(x)]
    if how == 6:
        row[np.uint64(x)] = 1
    else:
        store(row, x, 1.0)
    return 0


@pytest.mark.skipif(not CHECK_BOUNDS, reason="`make test-bounds` runs it")
@pytest.mark.parametrize(("how", "span"), list(enumerate(WAYS.values())), ids=WAYS)
def test_the_bounds_check_allows_margins_and_not_one_element_more(how, span):
    image = padded((2, LANES))
    first, last = -LANES, 2 * LANES - span
    reach(image, how, 0, first)
    reach(image, how, 1, last)
    for y, x in (0, first - 1), (1, last + 1):
        with pytest.raises(IndexError, match="reach reaches outside"):
            reach(image, how, y, x)
