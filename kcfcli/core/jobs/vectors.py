"""Feature rows to a vector's file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.settings import Grid, VectorSettings
from kcfcli.core.formats.atomic import open_output
from kcfcli.core.formats.codebook import StoredCodebook, load_codebook
from kcfcli.core.formats.model import load_model
from kcfcli.core.formats.vector import origin_of, write_vector
from kcfcli.core.jobs.outputs import Receive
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
