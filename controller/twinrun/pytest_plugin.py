"""The `original` fixture. Pytest loads this module in every session, so it imports nothing more until it is used."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from twinrun.exports.reference import Reference


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("twinrun_captures", "the folder that the `original` fixture finds captures in", default=".")


@pytest.fixture(scope="session")
def original(pytestconfig: pytest.Config) -> Callable[[Path | str], "Reference"]:
    """Open a twinrun capture to assert against: `original("captures/turn1").assert_output(my_save)`."""
    from twinrun.errors import UsageError
    from twinrun.exports.reference import Reference, open_reference

    def opened(capture: Path | str) -> Reference:
        __tracebackhide__ = True
        try:
            return open_reference(pytestconfig.rootpath / pytestconfig.getini("twinrun_captures") / capture)
        except UsageError as error:
            refusal = str(error)
        pytest.fail(refusal, pytrace=False)

    return opened
