"""Feature rows to a vector's file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kcfcli.core.encoding.fisher import FisherEncoder
from kcfcli.core.encoding.settings import VectorSettings
from kcfcli.core.formats.atomic import open_output
from kcfcli.core.formats.codebook import StoredCodebook
from kcfcli.core.formats.vector import origin_of, write_vector
from kcfcli.core.jobs.outputs import Output, RowOutput, Setup, Sink


@contextmanager
def open_vector(
    path: Path | None, stored: StoredCodebook, layout: VectorSettings | None = None
) -> Iterator[Callable[[np.ndarray], None]]:
    """Give a function that takes rows, and then save their vector: of length 0 if none came."""
    layout = layout or stored.codebook.layout()
    encoder = FisherEncoder(stored.codebook, layout)
    with open_output(path) as stream:
        yield encoder.add
        write_vector(stream, encoder.vector(), origin_of(stored, layout))


@dataclass(frozen=True)
class VectorOutput(Output):
    """A video's Fisher vector. The job must extract with the codebook's settings."""

    path: Path | None
    stored: StoredCodebook

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        with open_vector(self.path, self.stored) as add, RowOutput(add).open(setup) as sink:
            yield sink
