import numpy as np
import pytest

from kcfcli.core.tracking.fhog import Fhog
from kcfcli.core.tracking.patches import planes
from tests.core.tracking import twins
from tests.synthetic import texture


def describe(image):
    rows, columns = image.shape[0] // 4, image.shape[1] // 4
    out = planes(31, rows - 2, columns - 2)
    Fhog(rows, columns)(twins.to_patch(image, 4), out)
    return out[..., : columns - 2]


@pytest.mark.parametrize("cells", [(3, 3), (26, 10), (5, 16), (7, 17), (6, 48)])
def test_matches_the_twin(cells):
    image = texture(4 * cells[1], 4 * cells[0])
    np.testing.assert_allclose(describe(image), twins.fhog(image), atol=1e-5)


@pytest.mark.parametrize("direction", range(18))
def test_a_ramp_fills_one_direction(direction):
    y, x = np.mgrid[:20, :20]
    angle = np.radians(20 * direction)
    ramp = 128 + 3 * (x * np.cos(angle) + y * np.sin(angle))
    cell = describe(np.dstack([ramp] * 3))[:27, 1, 1]
    assert list(np.flatnonzero(cell)) == [direction, 18 + direction % 9]
    assert cell.max() == pytest.approx(0.4)


def test_a_flat_patch_has_no_features():
    assert not describe(np.full((16, 16, 3), 77)).any()
