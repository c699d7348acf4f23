"""The arguments of `twinrun ledger`."""

from typing import Annotated

import typer

from twinrun.cli import common


def ledger(
    capture: common.SomeCapture = None,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="The most rows in each list.")] = 20,
    captures: common.Captures = common.STORE,
    json: common.Json = False,
) -> None:
    """Say what each random number generator was seeded with, and who drew from it."""
    from twinrun.generators.ledger import ledger as read_ledger
    from twinrun.views.ledger import for_terminal

    result = read_ledger(common.chosen(capture, captures))
    common.present(result, lambda: for_terminal(result, limit), json=json)
    raise typer.Exit(result.exit_status)
