"""Commands whose standard output may be feature lines."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from kcfcli.commands.sections import SectionedCommand
from kcfcli.core.formats.features.kinds import INCOMPLETE


class StreamingCommand(SectionedCommand):
    """Ends its lines with INCOMPLETE if it fails, since no lines at all is a valid result too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta.setdefault("arguments", list(args))
        with self._marking_failure(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with self._marking_failure(ctx):
            return super().invoke(ctx)

    @contextmanager
    def _marking_failure(self, ctx: click.Context) -> Iterator[None]:
        try:
            yield
        except (click.exceptions.Exit, BrokenPipeError):
            raise
        except BaseException:
            if not ctx.resilient_parsing and self._is_streaming(ctx.meta["arguments"]):
                with suppress(OSError, ValueError):
                    if not os.isatty(number := sys.stdout.fileno()):
                        sys.stdout.flush()
                        os.write(number, INCOMPLETE)
            raise

    def _is_streaming(self, arguments: list[str]) -> bool:
        """Whether -o is standard output, though other arguments may be wrong."""
        lenient = self.make_context(
            self.name, list(arguments), resilient_parsing=True, ignore_unknown_options=True
        )
        return lenient.params.get("output") is None
