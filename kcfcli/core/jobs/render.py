"""`--render`: boxes and trails on the video itself, or on a sheet of its frames."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.formats.atomic import atomic_write
from kcfcli.core.jobs.outputs import Output, Setup, Sink
from kcfcli.core.tracking.box import Result
from kcfcli.core.video.resizing import Size, resized
from kcfcli.core.video.source import Picture, Source
from kcfcli.core.video.writer import video_writer
from kcfcli.core.view.drawing import Palette, contact_sheet, draw_results, draw_trails

if TYPE_CHECKING:
    from kcfcli.core.trajectories.extractor import Step

TILES, TILE_SIDE = 12, 480
TRAILS_ACROSS = 16  # of those that end together, one is drawn in each cell of a grid this fine


class Overlay(NamedTuple):
    """A frame and what to draw on it. Trails are (n, points, 2), from the source's corner."""

    picture: Picture
    results: dict[str, Result]
    trails: list[np.ndarray]

    def drawn(self, size: Size, palette: Palette) -> np.ndarray:
        image = resized(self.picture.bgr, size).copy()
        scale = np.divide(size, self.picture.bgr.shape[1::-1])
        draw_trails(image, (paths * scale - 0.5 for paths in self.trails))
        draw_results(image, self.results, tuple(scale), palette, f"frame {self.picture.number}")
        return image


Show = Callable[[Overlay], None]


@dataclass(frozen=True)
class RenderOutput(Output):
    """An .mp4 of every frame used, or a .png of a dozen of them."""

    path: Path

    def __post_init__(self) -> None:
        if self.path.suffix.lower() not in (".mp4", ".png"):
            raise OptionError(f"--render {self.path}: end the name in .mp4, or .png for a sheet.")

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        if setup.trajectories and not setup.frame_count:
            raise KcfError(f"{setup.source.name} has no frame from -S on to render; lower -S.")
        with open_canvas(self.path, setup.source) as show:
            if setup.trajectories is None:
                yield Sink(on_frame=lambda picture, results: show(Overlay(picture, results, [])))
            else:
                trails = _Trails(setup, show)
                yield Sink(trails.add_frame, trails.add_step)
                trails.finish()


class _Trails:
    """Holds each frame back until the trajectories that pass through it are known to be kept."""

    def __init__(self, setup: Setup, show: Show) -> None:
        self._sampler, self._length, self._show = setup.sampler, setup.extraction.steps, show
        self._cell = max(setup.source.size) / TRAILS_ACROSS
        self._frames: deque[tuple[Picture, dict[str, Result]]] = deque()
        # The paths that end at the oldest frame held, at the one after, and so on.
        self._endings = deque([np.empty((0, self._length + 1, 2))])

    def add_frame(self, picture: Picture, results: dict[str, Result]) -> None:
        if self._sampler.keeps(picture.number):
            self._frames.append((picture, results))

    def add_step(self, step: Step) -> None:
        paths = self._sampler.source_points(step.points)
        cells = (paths[:, -1] // self._cell) @ (1, TRAILS_ACROSS + 1)
        self._endings.append(paths[np.unique(cells, return_index=True)[1]])
        if len(self._endings) >= self._length:
            self._show_oldest()

    def finish(self) -> None:
        while self._frames:
            self._show_oldest()

    def _show_oldest(self) -> None:
        endings = enumerate(islice(self._endings, self._length))
        trails = [paths[:, : self._length + 1 - ahead] for ahead, paths in endings if len(paths)]
        self._show(Overlay(*self._frames.popleft(), trails))
        if self._endings:
            self._endings.popleft()


def open_canvas(path: Path, source: Source) -> AbstractContextManager[Show]:
    """Give a function that adds a frame to a video, or to a sheet if `path` ends in .png."""
    return (_sheet if path.suffix.lower() == ".png" else _video)(path, source, Palette())


@contextmanager
def _video(path: Path, source: Source, palette: Palette) -> Iterator[Show]:
    size, rate, aspect = source.size, source.rate, source.pixel_aspect
    # FFmpeg opens the partial file by name, because it reads it back to move the index forward.
    with atomic_write(path) as file, video_writer(Path(file.name), size, rate, aspect) as write:
        yield lambda overlay: write(overlay.drawn(size, palette), overlay.picture.time)


@contextmanager
def _sheet(path: Path, source: Source, palette: Palette) -> Iterator[Show]:
    """Keep evenly spaced tiles without knowing how many frames will come, by halving them."""
    width, height = source.shown_size
    scale = TILE_SIDE / max(width, height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    tiles: list[np.ndarray] = []
    seen, stride = 0, 1

    def show(overlay: Overlay) -> None:
        nonlocal seen, stride
        if seen % stride == 0:
            tiles.append(overlay.drawn(size, palette))
            if len(tiles) > 4 * TILES:
                del tiles[1::2]
                stride *= 2
        seen += 1

    with atomic_write(path) as file:
        yield show
        chosen = np.linspace(0, len(tiles) - 1, min(TILES, len(tiles))).round().astype(int)
        sheet = contact_sheet([tiles[index] for index in chosen], 4 if width >= height else 6)
        file.write(cv2.imencode(".png", sheet)[1].data)
