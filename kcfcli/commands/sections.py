"""Help that lists a command's options under headings."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])

_headings: dict[click.Parameter, str] = {}


def heading(title: str) -> Callable[[Function], Function]:
    """Return a decorator that heads the options written below it, as far as the next heading."""

    def decorate(function: Function) -> Function:
        # Decorators apply from the bottom up, so these are the options below this one.
        for option in function.__click_params__:  # type: ignore[attr-defined]
            _headings.setdefault(option, title)
        return function

    return decorate


class SectionedCommand(click.Command):
    """Lists the options that have no heading first, and then each heading's."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                sections.setdefault(_headings.get(option, "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
