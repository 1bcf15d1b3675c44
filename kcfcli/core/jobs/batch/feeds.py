"""The outputs that feed an encoder without storing text: `-o -` and `--pipe`."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from kcfcli.core.formats.features.kinds import INCOMPLETE
from kcfcli.core.formats.features.writer import feature_writer
from kcfcli.core.jobs.batch.pipe import Pipe
from kcfcli.core.jobs.engine.worker import Pulse
from kcfcli.core.jobs.outputs import Output, RowOutput, Setup, Sink


@dataclass(frozen=True)
class StreamOutput(Output):
    """Feature lines on standard output, after the video's name if it has one."""

    name: str | None
    pulse: Pulse

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        stream, title = sys.stdout.buffer, b""
        if self.name is not None:
            line = "# " + self.name.replace("\n", "\\n").replace("\r", "\\r") + "\n"
            title = line.encode(errors="surrogateescape")
        try:
            with feature_writer(stream, setup.extraction, title=title) as write:

                def send(rows: np.ndarray) -> None:
                    self.pulse.allow(math.inf)  # A slow reader, a pager say, is no hang.
                    write(rows)
                    stream.flush()
                    self.pulse.beat()

                with RowOutput(send).open(setup) as sink:
                    yield sink
                self.pulse.allow(math.inf)
        except Exception:
            stream.write(INCOMPLETE)
            raise
        finally:
            stream.flush()


@dataclass(frozen=True)
class PipeOutput(Output):
    """Feature lines into a new process of the --pipe command."""

    pipe: Pipe
    stem: str

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        stream: Any
        with (
            self.pipe.feeding(self.stem) as stream,
            feature_writer(stream, setup.extraction) as write,
            RowOutput(write).open(setup) as sink,
        ):
            yield sink
