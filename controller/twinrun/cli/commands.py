"""What the verbs that read walks share: an option, and a guard for output that is piped."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

Layouts = Annotated[
    Path | None,
    typer.Option(
        "--layouts",
        metavar="FILE",
        help="Read with the layouts of this file or probe, not the capture's own.",
    ),
]


@contextmanager
def until_closed() -> Iterator[None]:
    """A reader such as `head` may leave early, which is no error."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
