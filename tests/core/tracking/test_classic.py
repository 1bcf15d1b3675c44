"""The classic tracker against the paper's algorithm in plain NumPy."""

import numpy as np
import pytest

from kcfcli.core.tracking.box import Box
from kcfcli.core.tracking.patches import Window
from kcfcli.core.tracking.scores import overlaps
from kcfcli.core.tracking.settings import FEATURES, PUBLISHED, SCALE_MODES
from kcfcli.core.tracking.tracker import Tracker
from tests.core.tracking import twins
from tests.synthetic import Scene, line


class PlainKcf:
    """It keeps its model in space, and has none of the guards for odd boxes."""

    def __init__(self, frame, box, features, factors):
        self.features, self.factors, self.published = features, factors, PUBLISHED[features]
        self.cell = 1 if features == "gray" else 4
        self.size = np.array(box[2:], float)
        self.centre = box[:2] + self.size / 2
        self.step = 2.5 * self.size.max() / 96
        cells = self.size[::-1] / self.step / self.cell
        self.shape = tuple(np.rint(2.5 * cells).astype(int))
        y, x = (np.arange(n) - n // 2 for n in self.shape)
        variance = self.published["label_sigma"] ** 2 * cells.prod()
        self.label = twins.centred_rfft2(np.exp(-(y[:, None] ** 2 + x**2) / 2 / variance))
        self.model = self.alpha = 0
        self.train(frame, 1)

    def sample(self, frame, factor=1):
        window = Window(*self.centre, self.step * factor, self.step * factor)
        if self.features == "gray":
            image = twins.bilinear(frame, window, *self.shape)
            planes = (image @ [0.114, 0.587, 0.299] / 255 - 0.5)[None]
        else:
            # The window ends in zeros, so the outermost cells serve only as context.
            planes = twins.fhog(twins.bilinear(frame, window, *np.multiply(self.shape, 4)))
            planes = np.pad(planes, ((0, 0), (1, 1), (1, 1)))
        return planes * np.outer(*map(np.hanning, self.shape))

    def kernel(self, p, q):
        products = (twins.centred_rfft2(p) * twins.centred_rfft2(q).conj()).sum(axis=0)
        distances = (p**2).sum() + (q**2).sum() - 2 * twins.centred_irfft2(products, self.shape)
        sharpness = 1 / (p.size * self.published["kernel_sigma"] ** 2)
        return twins.centred_rfft2(np.exp(-np.maximum(distances, 0) * sharpness))

    def train(self, frame, rate):
        sample = self.sample(frame)
        self.alpha += rate * (self.label / (self.kernel(sample, sample) + 1e-4) - self.alpha)
        self.model += rate * (sample - self.model)

    def find(self, frame):
        kernels = [self.kernel(self.sample(frame, factor), self.model) for factor in self.factors]
        responses = twins.centred_irfft2(self.alpha * kernels, self.shape)
        handicaps = np.where(np.equal(self.factors, 1), 1, 0.95)
        best = (responses.max(axis=(1, 2)) * handicaps).argmax()
        response = responses[best]
        y, x = np.unravel_index(response.argmax(), self.shape)
        shift = []
        for values, at in ((response[y], x), (response[:, x], y)):
            square, linear, _ = np.polyfit([-1, 0, 1], values[at - 1 : at + 2], 2)
            shift.append(at - len(values) // 2 - linear / square / 2)
        self.step *= self.factors[best]
        self.size *= self.factors[best]
        self.centre += np.multiply(shift, self.step * self.cell)
        return (*(self.centre - self.size / 2), *self.size), response.max()


def approaching(number):
    w, h = np.multiply((44, 33), 1.03**number)
    return 110 + 2.3 * number - w / 2, 90 - 1.1 * number - h / 2, w, h


@pytest.mark.parametrize(
    ("features", "mode"), [("hog", "multi"), ("hog", "single"), ("gray", "single")]
)
def test_matches_the_twin(features, mode):
    first, *rest = Scene(length=12, paths=[approaching], camera=0.5)
    tracker = Tracker(first, approaching(0), "classic", features=features, scale_mode=mode)
    factors = [1, 1 / 1.05, 1.05] if mode == "multi" else [1]
    twin = PlainKcf(first, approaching(0), features, factors)
    for frame in rest:
        result, (box, height) = tracker.update(frame), twin.find(frame)
        assert result.box == pytest.approx(box, abs=0.02)
        assert result.score == pytest.approx(min(height, 1), abs=0.01)
        twin.centre = np.array(result.box.centre)  # Hard bins would amplify rounding errors.
        twin.train(frame, PUBLISHED[features]["learning_rate"])
    assert (result.box.w > 50) == (mode == "multi")


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("mode", SCALE_MODES)
def test_every_mode_follows_a_target(features, mode):
    scene = Scene(length=20, paths=[line((60, 50, 50, 40), (2.5, 1.5))], camera=2)
    first, *rest = scene
    tracker = Tracker(first, scene.boxes()[0], "classic", features=features, scale_mode=mode)
    boxes = np.array([tracker.update(frame).box for frame in rest])
    assert overlaps(boxes, scene.boxes()[1:]).min() > 0.7


def test_grey_pixels_follow_a_size_that_grows_and_shrinks():
    def path(n):
        return Box.around(160, 120, *[40 + 40 * np.sin(np.pi * n / 119)] * 2)

    first, *rest = Scene(length=120, paths=[path])
    tracker = Tracker(first, path(0), "classic", features="gray")
    widths = [tracker.update(frame).box.w for frame in rest]
    assert (widths[59], widths[-1]) == pytest.approx((80, 40), rel=0.15)
