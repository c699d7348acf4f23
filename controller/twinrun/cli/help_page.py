"""Lays out the list of commands that `--help` prints."""

from typing import Any

from typer.core import TyperGroup


class CommandsByTask(TyperGroup):
    """Lists each command under the heading of its task, with the whole first paragraph of its description.

    Typer itself cuts a description that is longer than a line, and has headings only in its boxed layout, which
    is slow to import.
    """

    def format_commands(self, ctx: Any, formatter: Any) -> None:  # Typer keeps both types private.
        width = max(map(len, self.commands))
        tasks: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None)
            if not isinstance(heading, str):
                heading = "Commands"
            description = " ".join((command.help or "").split("\n\n")[0].split())
            tasks.setdefault(heading, []).append((name.ljust(width), description))
        for heading, rows in tasks.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
