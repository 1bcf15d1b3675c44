"""The outputs that feed an encoder without storing text: `-o -` and `--pipe`."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from kcfcli.core.formats.features.writer import feature_writer
from kcfcli.core.jobs.batch import worker
from kcfcli.core.jobs.batch.pipe import Pipe, feeding
from kcfcli.core.jobs.batch.worker import Pulse
from kcfcli.core.jobs.outputs import Output, RowOutput, Setup, Sink


@dataclass(frozen=True)
class StreamOutput(Output):
    """Feature lines on standard output, after the video's name if it has one."""

    name: str | None
    pulse: Pulse

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        stream = sys.stdout.buffer
        if self.name is not None:
            line = "# " + self.name.replace("\n", "\\n").replace("\r", "\\r") + "\n"
            stream.write(line.encode(errors="surrogateescape"))
        with feature_writer(stream, setup.extraction) as write:

            def send(rows: np.ndarray) -> None:
                self.pulse.allow(math.inf)  # A slow reader, a pager say, is no hang.
                write(rows)
                stream.flush()
                self.pulse.beat()

            try:
                with RowOutput(send).open(setup) as sink:
                    yield sink
            finally:
                send(np.empty((0, 0)))


@dataclass(frozen=True)
class PipeOutput(Output):
    """Feature lines into a new process of the --pipe command."""

    pipe: Pipe
    stem: str

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        process = self.pipe.start(self.stem)
        stream: Any
        with (
            worker.if_stopped(process.kill),
            feeding(process) as stream,
            feature_writer(stream, setup.extraction) as write,
            RowOutput(write).open(setup) as sink,
        ):
            yield sink
