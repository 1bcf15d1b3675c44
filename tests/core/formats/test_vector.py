from dataclasses import replace

import numpy as np
import pytest

from kcfcli.core.encoding.projection import Projection
from kcfcli.core.encoding.settings import VectorSettings
from kcfcli.core.encoding.windows import WindowReduction
from kcfcli.core.formats.codebook import StoredCodebook, load_codebook
from kcfcli.core.formats.vector import origin_of, read_origin, write_vector
from tests.fisher import random_codebook, save_codebook

STORED, LAYOUT = StoredCodebook(random_codebook()), VectorSettings()


@pytest.mark.parametrize("mmap_mode", [None, "r", "r+", "c"])
@pytest.mark.parametrize("length", [0, 7])
def test_numpy_reads_the_vector_alone(tmp_path, length, mmap_mode):
    path, vector = tmp_path / "v.npy", np.arange(length, dtype=np.float32)
    with path.open("wb") as file:
        write_vector(file, vector, origin_of(STORED, LAYOUT))
    np.testing.assert_array_equal(np.load(path, mmap_mode), vector, strict=True)
    assert read_origin(path) == origin_of(STORED, LAYOUT)
    np.save(path, vector)
    assert read_origin(path) is None


def test_the_origin_follows_only_what_shapes_the_vector(tmp_path):
    mean = np.zeros(STORED.codebook.vector_length(LAYOUT), np.float32)
    windows = WindowReduction(20, Projection(mean, mean[None]))
    loaded = load_codebook(save_codebook(tmp_path / "c.npz", STORED.codebook, windows=windows))
    assert origin_of(loaded, LAYOUT) == origin_of(STORED, LAYOUT)
    assert origin_of(replace(STORED, max_side=99), LAYOUT) != origin_of(STORED, LAYOUT)
    across, down = (VectorSettings(pyramid=(grid,)) for grid in [(2, 1, 1), (1, 2, 1)])
    assert origin_of(STORED, across) != origin_of(STORED, down)
