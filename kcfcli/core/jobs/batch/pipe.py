"""The command of `--pipe`, started once a video with the feature lines on its standard input."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO

from kcfcli.core.errors import KcfError, OptionError

PLACEHOLDER = "{}"
VARIABLE = "KCF_OUTPUT"

_SHELLS = {"sh", "bash", "dash", "ksh", "zsh"}
_QUOTED_OR_PLACEHOLDER = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\{\}""", re.DOTALL)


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

    def start(self, stem: str) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            self.arguments(stem),
            stdin=subprocess.PIPE,
            cwd=self.folder,
            env=os.environ | {VARIABLE: stem},
        )


@contextmanager
def feeding(process: "subprocess.Popen[bytes]") -> Iterator[IO[bytes]]:
    """Give a command's input, and see that the command succeeds once the block has written it."""
    assert process.stdin is not None
    problem = ""
    try:
        yield process.stdin
        process.stdin.close()
    except BrokenPipeError:
        problem = "ended before it had read every line"
    except BaseException:
        process.kill()  # Before its input ends, lest it take a part for the whole.
        raise
    finally:
        with suppress(OSError):
            process.stdin.close()
        status = process.wait()
    if status:
        problem = f"ended with status {status}" if status > 0 else f"died of signal {-status}"
    if problem:
        raise KcfError(f"The --pipe command {problem}.")


def _as_variable(match: re.Match[str]) -> str:
    reference = f"${{{VARIABLE}}}"
    forms = {"'": f"'\"{reference}\"'", '"': reference}
    return match[0].replace(PLACEHOLDER, forms.get(match[0][0], f'"{reference}"'))
