import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcfcli.core.tracking import patches
from kcfcli.core.tracking.patches import Pixels, Sampler, Window
from tests.core.tracking.twins import bilinear, from_patch
from tests.synthetic import texture

FRAME = texture(61, 47)
WHOLE = Window(30, 23, 3.3, 3.3)


def cut(frame, *windows, rows=5, columns=6, cell=4):
    patch = Sampler(rows, columns, cell, len(windows))(Pixels.of(frame), windows)
    return from_patch(patch, columns * len(windows))


steps, places = st.floats(0.1, 2), st.floats(-40, 100)
windows = st.builds(Window, places, places, steps, steps, st.floats(-4, 4) | st.just(0))


@given(st.lists(windows, min_size=1, max_size=4))
def test_matches_bilinear_interpolation_inside_and_outside_the_frame(several):
    expected = np.hstack([bilinear(FRAME, window, 20, 24) for window in several])
    np.testing.assert_allclose(cut(FRAME, *several), expected, atol=0.02)


def test_an_aligned_window_copies_pixels():
    patch = cut(FRAME, Window(61 - 3, 47 - 2.5, 1, 1), cell=1)
    np.testing.assert_array_equal(patch, FRAME[-5:, -6:])


def test_shrinking_keeps_a_ramp_in_place():
    ramp = np.add.outer(np.arange(120), np.arange(130)).astype(np.uint8)
    window = Window(64.3, 60.9, 4.7, 4.7)
    expected = bilinear(np.dstack([ramp] * 3), window, 20, 24)
    np.testing.assert_allclose(cut(ramp, window), expected, atol=0.02)


def test_every_layout_gives_the_same_patch_from_one_compiled_kernel():
    read_only = np.frombuffer(FRAME.tobytes(), np.uint8).reshape(FRAME.shape)
    padded = np.pad(FRAME, ((0, 0), (0, 3), (0, 0)))[:, :-3]
    bgra = np.dstack([FRAME, FRAME[..., 0]])
    flipped = FRAME[::-1, :, ::-1].copy()[::-1, :, ::-1]
    for frame in (read_only, padded, bgra, bgra[..., :3], flipped, np.asfortranarray(FRAME)):
        np.testing.assert_array_equal(cut(frame, WHOLE), cut(FRAME, WHOLE))
    grey = FRAME[..., 1].copy()
    for frame in (grey, grey[..., None], FRAME[..., 1]):
        np.testing.assert_array_equal(cut(frame, WHOLE), cut(np.dstack([grey] * 3), WHOLE))
    assert len(patches._sample.signatures) == 1


@pytest.mark.parametrize("width", [61, 64])
def test_plain_and_padded_frames_are_not_copied(width):
    frame = np.zeros((47, 64, 3), np.uint8)[:, :width]
    assert np.shares_memory(Pixels.of(frame).data, frame)
    assert frame.flags.writeable


@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 3), (2, 1), (2, 2), (1, 9, 3), (9, 1, 3)])
def test_frames_of_a_few_bytes(shape):
    assert (cut(np.full(shape, 9, np.uint8), WHOLE) == 9).all()


@given(windows, places, places)
def test_offset_undoes_point(window, across, down):
    assert window.offset(*window.point(across, down)) == pytest.approx((across, down), abs=1e-6)
