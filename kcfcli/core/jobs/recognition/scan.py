"""Finding actions in long videos."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kcfcli.core.encoding import calibration
from kcfcli.core.encoding.scanning import Scanner, default_threshold, find_segments
from kcfcli.core.errors import OptionError
from kcfcli.core.formats.model import Model
from kcfcli.core.formats.segments import Scan
from kcfcli.core.jobs.recognition.reading import Corpus, Reader
from kcfcli.core.jobs.recognition.settings import ScanSettings
from kcfcli.core.jobs.sampling import Sampler
from kcfcli.core.jobs.settings import Frames, Seconds
from kcfcli.core.video.source import Source

# Windows shorter than a training clip blur an action's ends less, and a segment pools many of them.
CLIP_SHARE = 1 / 3
FEWEST_SPANS = 2  # of a trajectory, in the default window


def scan_videos(corpus: Corpus, model: Model, settings: ScanSettings) -> Iterator[Scan]:
    """Yield a scan of each of the corpus's videos that can be read, in their order."""
    if other := next((clip for clip in corpus.clips if clip.kind != "video"), None):
        raise OptionError(f"{other.name} is no video, so its frames have no times; give the video.")
    work = partial(_scan, model, model.calibrated_temperature(), settings)
    if settings.window is None and model.clip_frames is None:
        raise OptionError(
            "The model was trained on vectors, which don't tell how long their clips were; give"
            " --window."
        )
    done: dict[int, Scan] = {}
    following = 0
    for number, scan in corpus.map(work, range(len(corpus.clips)), "scanning"):
        done[number], failed = scan, corpus.failed
        while following in done or following in failed:
            if following in done:
                yield done.pop(following)
            following += 1
    yield from (done[number] for number in sorted(done))


def _scan(model: Model, temperature: float, settings: ScanSettings, reader: Reader) -> Scan:
    source, recipe, classes = reader.open(), reader.recipe, model.classifier.classes
    sampler = Sampler(source, Frames(), recipe.sampling, recipe.trajectories.is_fast)
    span = sampler.frames_in(recipe.trajectories.steps)
    window = _window_frames(settings.window, model, source, span)
    scanner = Scanner(model.stored.codebook, model.layout, model.classifier, window, span)
    reader.read(scanner.add)
    frames = reader.outcome.frames or 0
    windows = scanner.finish(frames)
    probabilities = calibration.probabilities(windows.scores, temperature)
    threshold = settings.threshold
    if threshold is None:
        threshold = default_threshold(len(classes))
    segments = list(find_segments(windows, probabilities, threshold))
    times = np.full(frames, np.nan)
    if (known := source.times()) is not None:
        times[: len(known)] = known[:frames]
    return Scan(reader.clip.name, classes, times, windows, probabilities, segments)


def _window_frames(window: int | Seconds | None, model: Model, source: Source, span: int) -> int:
    if window is None:
        pace = source.rate / model.clip_rate if source.rate and model.clip_rate else 1
        return max(round(CLIP_SHARE * (model.clip_frames or 0) * pace), FEWEST_SPANS * span)
    if isinstance(window, int):
        frames = window
    elif source.rate is None:
        raise OptionError(f"{source} has no frame rate; give --window as a number of frames.")
    else:
        frames = round(window.value * source.rate)
    if frames < span:
        raise OptionError(
            f"--window is shorter than a trajectory, which lasts {span} frames; give {span} or"
            " more. A plain number counts frames, and a time is written as 2s."
        )
    return frames
