"""Write docs/commands.md from the commands' own help."""

from collections.abc import Iterator
from pathlib import Path

import click

from kcfcli.cli import cli

PAGE = Path(__file__).resolve().parent.parent / "docs" / "commands.md"
OPENING = "# Command reference\n\nThis is each command's `--help`. `make docs` writes this page.\n"


def sections(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    """Yield the help of a command, then that of each command below it."""
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child_name in command.list_commands(context):
            child = command.get_command(context, child_name)
            assert child is not None
            yield from sections(child, child_name, context)


@click.command(help=__doc__)
@click.option("--check", is_flag=True, help="Write nothing, and fail if the page is out of date.")
def main(check: bool) -> None:
    text = OPENING + "".join(sections(cli, "kcf", None))
    if not check:
        PAGE.write_text(text, encoding="utf-8")
    elif PAGE.read_text(encoding="utf-8") != text:
        raise click.ClickException("docs/commands.md is out of date; run `make docs`.")


if __name__ == "__main__":
    main()
