import numpy as np

from kcfcli.core.formats.halves import LARGEST, halved, widen

EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)
FINITE = EVERY_HALF[np.isfinite(EVERY_HALF)].reshape(-1, 31)


def test_widening_is_exact_and_keeps_to_the_last_columns():
    floats = np.full((len(FINITE), 40), 7, np.float32)
    widen(FINITE.view(np.uint16), floats, 30)
    assert floats[:, 10:].tobytes() == FINITE[:, 1:].astype(np.float32).tobytes()
    assert (floats[:, :10] == 7).all()


def test_narrowing_rounds_as_numpy_does_even_at_ties():
    exact = np.unique(FINITE).astype(np.float32)
    ties = (exact[1:] + exact[:-1]) / 2
    table = np.array([exact[1:], ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)])
    assert halved(table).tobytes() == table.astype(np.float16).tobytes()
    assert halved(np.array([[1e9, -np.inf]])).tolist() == [[LARGEST, -LARGEST]]
