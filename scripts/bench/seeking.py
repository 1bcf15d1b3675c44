"""How soon the windows have a frame from anywhere in a long video."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from kcfcli.core.threads import usable_cores
from kcfcli.core.video.browser import Browser
from kcfcli.core.video.opening import open_video
from scripts.bench.measure import print_table

SEEKS = 40


def report(videos: Iterable[Path]) -> None:
    header = ["Video", "When", "Some picture", "The right frame", "At full size"]
    rows = (row for video in videos for row in _rows(video))
    print_table(f"Seconds for a seek: the median and the worst of {SEEKS}", header, rows)


def _rows(video: Path) -> Iterator[list[str]]:
    source = open_video(video)
    frames = range(source.count() or 0)
    numbers = np.random.default_rng(0).choice(frames, SEEKS).tolist()
    numbers[-1] = frames[-1] - int(source.run_ups(frames[-1])[::-1].argmax())  # the slowest
    with Browser(source, frames, usable_cores()) as browser:
        yield [video.name, "on opening", *_summary(browser, numbers)]
        began = time.perf_counter()
        browser.previews.thread.join()
        yield [
            video.name,
            f"{time.perf_counter() - began:.0f} s later",
            *_summary(browser, numbers),
        ]


def _summary(browser: Browser, numbers: list[int]) -> list[str]:
    seconds = np.array([_seek(browser, number) for number in numbers])
    return [f"{np.median(column):.2f}, {column.max():.2f}" for column in seconds.T]


def _seek(browser: Browser, number: int) -> np.ndarray:
    """Return when there were pixels of any frame, of this one, and of this one in full."""
    began, seconds = time.perf_counter(), np.full(3, np.inf)
    while np.isinf(seconds[-1]):
        exact = browser.get(number)
        if (picture := exact or browser.glimpse) and picture.bgr.size:
            stages = 1 + (picture.number == number) + (picture is exact)
            seconds[:stages] = np.minimum(seconds[:stages], time.perf_counter() - began)
        time.sleep(0.005)
    return seconds
