"""The outputs that feed an encoder without storing text: `-o -` and `--pipe`."""

import math
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from kcfcli.core.formats.features.kinds import INCOMPLETE
from kcfcli.core.formats.features.writer import feature_writer
from kcfcli.core.jobs.engine.worker import Pulse
from kcfcli.core.jobs.outputs import Output, RowOutput, Setup, Sink


@dataclass(frozen=True)
class FeedOutput(Output):
    """Feature lines into a stream that is yet to be opened, after the video's name if given."""

    stream: AbstractContextManager[Any]
    name: str | None = None

    @contextmanager
    def open(self, setup: Setup) -> Iterator[Sink]:
        line = self.name and "# " + self.name.replace("\n", "\\n").replace("\r", "\\r") + "\n"
        title = (line or "").encode(errors="surrogateescape")
        with (
            self.stream as stream,
            feature_writer(stream, setup.extraction, title=title) as write,
            RowOutput(write).open(setup) as sink,
        ):
            yield sink


@contextmanager
def standard_output(pulse: Pulse) -> Iterator[Any]:
    def write(data: bytes) -> None:
        grace = pulse.grace
        pulse.allow(math.inf)  # A slow reader, a pager say, is no hang.
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        pulse.beat()
        pulse.allow(grace)

    try:
        yield SimpleNamespace(write=write)
    except Exception:
        write(INCOMPLETE)
        raise
