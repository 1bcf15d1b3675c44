"""Feature rows to the file of a clip's vector, or of a vector for each frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.settings import Grid, PerFrameSettings, VectorSettings
from kcfcli.core.encoding.windows import WindowEncoder, WindowReducer
from kcfcli.core.errors import OptionError
from kcfcli.core.formats.atomic import open_output
from kcfcli.core.formats.codebook import StoredCodebook, load_codebook
from kcfcli.core.formats.model import load_model
from kcfcli.core.formats.npy import NpyWriter
from kcfcli.core.formats.vector import origin_of, write_vector
from kcfcli.core.jobs.outputs import Output, Receive, Setup, Sink
from kcfcli.core.jobs.recipe import read_header


def load_encoding(
    path: Path, descriptors: tuple[str, ...] | None = None, pyramid: tuple[Grid, ...] | None = None
) -> tuple[StoredCodebook, VectorSettings]:
    """A file's codebook, and the layout of its vectors: a model's own, unless it is given."""
    if read_header(path)["kind"] == "model":
        model = load_model(path)
        stored, layout = model.stored, model.layout
    else:
        stored = load_codebook(path)
        layout = stored.codebook.layout()
    chosen = stored.codebook.layout(descriptors or layout.descriptors).descriptors
    return stored, replace(layout, descriptors=chosen, pyramid=pyramid or layout.pyramid)


@contextmanager
def open_vector(
    path: Path | None, stored: StoredCodebook, layout: VectorSettings
) -> Iterator[Receive]:
    """Give a function that takes rows, and then save their vector: of length 0 if none came."""
    encoder = FisherEncoder(stored.codebook, layout)
    with open_output(path) as stream:
        yield encoder.add
        write_vector(stream, encoder.vector(), origin_of(stored, layout))


@contextmanager
def open_table(
    path: Path | None, width: int, what: str, transposed: bool = False
) -> Iterator[NpyWriter]:
    """Give a .npy file for rows of `what`, whose header is written last."""
    with open_output(path) as stream:
        if path is None or not stream.seekable():
            raise OptionError(f"{what} can't go down a pipe; give -o FILE.npy.")
        yield (table := NpyWriter(stream, width))
        table.finish(transposed)


@dataclass(frozen=True)
class FrameVectorOutput(Output):
    """A short vector for each frame of the span. The codebook must have a window."""

    path: Path | None
    stored: StoredCodebook
    settings: PerFrameSettings

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        frames, span = 0, setup.sampler.frames_in(setup.extraction.steps)

        def count(*_: object) -> None:
            nonlocal frames
            frames += 1

        with self.encoder(span, setup.sampler.start) as encoder:
            yield Sink(count, lambda step: encoder.add(step.rows))
            encoder.finish(frames)

    @contextmanager
    def encoder(self, span: int, start: int = 0) -> Iterator[WindowEncoder]:
        """Give what takes the rows, which each span so many frames. The caller finishes it."""
        windows, settings = self.stored.windows, self.settings
        assert windows is not None
        values = len(windows.projection.axes)
        with open_table(self.path, values, "--per-frame", settings.transpose) as table:
            reducer = WindowReducer(windows.projection, table.write)
            lag = settings.lag(span)
            yield WindowEncoder(self.stored.codebook, windows.frames, reducer.add, lag, start=start)
            reducer.flush()
