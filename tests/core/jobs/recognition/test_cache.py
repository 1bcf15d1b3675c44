import numpy as np
import pytest

from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.errors import KcfError
from kcfcli.core.jobs.engine.task import Outcome
from kcfcli.core.jobs.recipe import Recipe
from kcfcli.core.jobs.recognition.cache import Cache
from kcfcli.core.jobs.recognition.clips import find_clips
from kcfcli.core.jobs.settings import Sampling
from tests.fisher import cosine, random_codebook, random_rows

ROWS = random_rows(3000, frames=(100_000, 100_100))
OUTCOME = Outcome("damaged", 100, len(ROWS), "damaged near its end")


class Counting:
    """Reads one clip through a new cache on one folder, and counts the extractions."""

    def __init__(self, folder):
        self.folder, self.video, self.extractions = folder, folder / "clip.mp4", 0
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self.video.write_text("one")

    def read(self, limit=None, recipe=None, error=None):
        def extract(receive):
            self.extractions += 1
            for block in np.array_split(ROWS, 10):
                receive(block)
            if error:
                raise error
            return OUTCOME

        cache, blocks = Cache(self.folder, self.scratch, recipe or Recipe(), limit), []
        task = cache.task(0, find_clips([self.video])[0], 1)
        assert cache.read(task, extract, blocks.append)[:4] == OUTCOME[:4]
        return np.vstack(blocks)

    def files(self):
        return [*self.folder.glob("*.npy"), *self.scratch.iterdir()]


@pytest.fixture
def clip(tmp_path):
    return Counting(tmp_path)


def test_a_clip_is_extracted_once_and_keeps_its_vector(clip):
    first, second = clip.read(), clip.read()
    assert clip.extractions == 1
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(second[:, :10], ROWS[:, :10])
    assert clip.files()[0].stat().st_size < 0.52 * ROWS.nbytes
    codebook = random_codebook()
    exact, rounded = (FisherEncoder(codebook, codebook.layout()) for _ in range(2))
    exact.add(ROWS)
    rounded.add(second)
    assert cosine(exact.vector(), rounded.vector()) > 0.9999


def test_a_change_to_the_video_people_or_settings_extracts_again(clip):
    clip.read()
    clip.video.write_text("another")
    clip.read()
    clip.video.with_suffix(".bb").write_text("0")
    clip.read()
    clip.read(recipe=Recipe(sampling=Sampling(max_side=100)))
    assert clip.extractions == 4


def test_a_clip_that_does_not_fit_gives_the_same_rows_and_leaves_nothing(clip):
    streamed = clip.read(limit=1_000_000)
    assert clip.files() == []
    np.testing.assert_array_equal(streamed, clip.read())


def test_a_failed_entry_is_not_kept(clip):
    with pytest.raises(KcfError):
        clip.read(error=KcfError())
    assert clip.files() == []


@pytest.mark.parametrize("suffix", [".npy", ".json"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-10],
        lambda data: b"",
        lambda data: bytes(len(data)),
        lambda data: data[:-2] + bytes([data[-2] ^ 1]) + data[-1:],
        None,
    ],
)
def test_a_damaged_or_unreadable_entry_is_made_again(clip, suffix, damage):
    whole, path = clip.read(), clip.files()[0].with_suffix(suffix)
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
        path.symlink_to(path)
    for _ in range(2):
        np.testing.assert_array_equal(clip.read(), whole)
    assert clip.extractions == 2
