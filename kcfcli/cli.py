"""The `kcf` command. Errors become messages and exit statuses here, and nowhere else."""

import gc
import importlib
import logging
import os
import pkgutil
import signal
import sys
from typing import Any, TextIO

import click

from kcfcli import commands
from kcfcli.commands.running import FAILED, INTERRUPTED, WRONG_USAGE
from kcfcli.core.errors import OptionError, describe

LIBRARY_DEFAULTS = {
    # Each of these libraries starts a thread a core when it loads. We run our own threads, and
    # raise a library's count, with threadpoolctl, only where that pays.
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # We report a bad image or a missing camera ourselves.
    "OPENCV_LOG_LEVEL": "SILENT",
}

log = logging.getLogger("kcfcli")


class MessageHandler(logging.Handler):
    """Prints messages on standard error, above any progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self._notes: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.INFO:  # This process and a worker may have the same news.
            if record.getMessage() in self._notes:
                return
            self._notes.add(record.getMessage())
        label = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        line = f"kcf: {label}{record.getMessage()}"
        try:
            if "tqdm" in sys.modules:
                sys.modules["tqdm"].tqdm.write(line, file=sys.stderr)
            else:
                print(line, file=sys.stderr)
        except OSError:  # Nobody reads the messages, but the results are still wanted.
            _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Send a broken stream nowhere, since Python flushes it once more on its way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _note_debug(context: click.Context, _: click.Parameter, value: bool) -> None:
    if value:
        context.meta["debug"] = True


DEBUG = click.Option(
    ["--debug"],
    is_flag=True,
    expose_value=False,
    callback=_note_debug,
    help="Show the traceback of an error.",
)


def _accept_debug(command: click.Command) -> None:
    if DEBUG not in command.params:
        command.params.append(DEBUG)
    for subcommand in getattr(command, "commands", {}).values():
        _accept_debug(subcommand)


class Commands(click.Group):
    """Every module of `kcfcli.commands` that defines `command`, imported when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in self._modules() if self.get_command(ctx, name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules():
            return None
        module = importlib.import_module(f"{commands.__name__}.{cmd_name}")
        if command := getattr(module, "command", None):
            _accept_debug(command)
        return command

    @staticmethod
    def _modules() -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def invoke(self, ctx: click.Context) -> Any:
        handler, level = MessageHandler(), log.level
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:
            _discard(sys.stdout)
            return None
        except (KeyboardInterrupt, click.Abort):
            log.info("interrupted")
            ctx.exit(INTERRUPTED)
        except Exception as error:
            if ctx.meta.get("debug"):
                raise
            log.error("%s", describe(error))
            ctx.exit(WRONG_USAGE if isinstance(error, OptionError) else FAILED)
        finally:
            log.removeHandler(handler)
            log.setLevel(level)


@click.group(
    "kcf",
    cls=Commands,
    params=[DEBUG],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="kcfcli", message="%(prog)s %(version)s")
def cli() -> None:
    """Track objects in video, extract improved dense trajectories, and classify actions.

    \b
    Examples:
      kcf track video.mp4 --bbox 120,80,40,60
      kcf trajectories video.avi -o features.txt.gz
      kcf batch ./dataset/

    \b
    Shell completion (also zsh_source, fish_source):
      eval "$(_KCF_COMPLETE=bash_source kcf)"
    """


def main() -> None:
    """Run `kcf` as a program."""
    for variable, value in LIBRARY_DEFAULTS.items():
        os.environ.setdefault(variable, value)
    # Full searches for garbage, while the libraries load, would be a tenth of start-up.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    # A stream that the shell closed would hand its number to the first file that we open.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, errors="replace"))  # noqa: PTH123, SIM115
            os.set_inheritable(getattr(sys, name).fileno(), True)
    # A scheduler's SIGTERM then removes partial files, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        cli(prog_name="kcf")
    finally:
        gc.freeze()  # Spares the exit a search for garbage among all of numba's objects.
