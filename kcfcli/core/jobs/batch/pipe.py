"""The command of `--pipe`, started once a video with the feature lines on its standard input."""

import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO

import psutil

from kcfcli.core.errors import KcfError, OptionError
from kcfcli.core.jobs.batch import warden

PLACEHOLDER = "{}"
VARIABLE = "KCF_OUTPUT"
LINGER_SECONDS = 10  # for what a command leaves running, as `tee >(gzip)` does
POLL_SECONDS = 0.05

_SHELLS = {"sh", "bash", "dash", "ksh", "zsh"}
_QUOTED_OR_PLACEHOLDER = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\{\}""", re.DOTALL)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pipe:
    """A command's words, and the folder that it runs in."""

    words: tuple[str, ...]
    folder: str

    @classmethod
    def parse(cls, command: str) -> "Pipe":
        try:
            # On Windows a backslash separates folders and escapes nothing.
            words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
        except ValueError as error:
            raise OptionError(f"--pipe can't be split into words: {error}.") from error
        if not words:
            raise OptionError("--pipe is empty; give a command, such as 'encoder {}.vector'.")
        if operators := {"|", ">", ">>", "<", "&&", "||"}.intersection(words):
            raise OptionError(
                f"--pipe runs without a shell, so {operators.pop()} would be a plain argument;"
                " put the command inside sh -c '...'."
            )
        if shutil.which(words[0]) is None:
            raise OptionError(f"--pipe starts with {words[0]!r}, which is no program on the PATH.")
        return cls(tuple(words), str(Path.cwd()))

    @property
    def suffixes(self) -> list[str]:
        """What follows each {}: the likely suffixes of the files that the command writes."""
        return re.findall(r"\{\}([\w.-]*)", " ".join(self.words))

    def arguments(self, stem: str) -> list[str]:
        """The words for one video. A shell's script gets a variable, so no name is run as code."""
        arguments, shell = [self.words[0]], False
        for before, word in pairwise(self.words):
            shell |= Path(before).name in _SHELLS
            if shell and re.fullmatch(r"-[a-z]*c[a-z]*", before):
                arguments.append(_QUOTED_OR_PLACEHOLDER.sub(_as_variable, word))
            else:
                arguments.append(word.replace(PLACEHOLDER, stem))
        return arguments

    @contextmanager
    def feeding(self, stem: str) -> Iterator[IO[bytes]]:
        """Start the command, give its input, and see that it succeeds once the block ends."""
        token, earlier, problem = os.urandom(8).hex(), set(psutil.pids()), ""
        their_end, our_end = os.pipe()
        with ExitStack() as stack:
            stream = os.fdopen(our_end, "wb")
            stack.callback(_close, stream)
            with os.fdopen(their_end, "rb") as source:
                # Sessions of their own keep both from a Ctrl-C, which might end only a part.
                guard = subprocess.Popen(
                    [sys.executable, "-P", warden.__file__, token],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=stream,
                    start_new_session=True,
                )
                orders = stack.enter_context(guard).stdin
                assert orders is not None
                process = subprocess.Popen(
                    self.arguments(stem),
                    stdin=source,
                    cwd=self.folder,
                    env=os.environ | {VARIABLE: stem, warden.VARIABLE: token},
                    start_new_session=True,
                )
            stack.callback(_reap, process, guard)
            orders.write(b"%d\n" % process.pid)
            try:
                yield stream
                stream.close()
                orders.write(warden.INPUT_IS_WHOLE)
            except (BrokenPipeError, KcfError) as error:  # The second, if it spoiled a file too.
                if not isinstance(error.__cause__ or error, BrokenPipeError):
                    raise
                problem = "ended before it had read every line"
                with suppress(subprocess.TimeoutExpired):
                    process.wait(LINGER_SECONDS)
            if status := process.poll() if problem else process.wait():
                problem = (
                    f"ended with status {status}" if status > 0 else f"died of signal {-status}"
                )
            if problem:
                raise KcfError(f"The --pipe command {problem}.")
            deadline = time.monotonic() + LINGER_SECONDS
            while warden.family(token, process.pid, earlier):
                if time.monotonic() > deadline:
                    log.warning("Processes that the --pipe command left running were killed.")
                    return
                time.sleep(POLL_SECONDS)
            orders.write(warden.ALL_HAVE_ENDED)


def _reap(process: "subprocess.Popen[bytes]", guard: "subprocess.Popen[bytes]") -> None:
    """Have the warden kill whatever is left, and wait until it has."""
    guard.communicate()
    process.kill()
    process.wait()


def _close(stream: IO[bytes]) -> None:
    with suppress(OSError):
        stream.close()


def _as_variable(match: re.Match[str]) -> str:
    reference = f"${{{VARIABLE}}}"
    forms = {"'": f"'\"{reference}\"'", '"': reference}
    return match[0].replace(PLACEHOLDER, forms.get(match[0][0], f'"{reference}"'))
