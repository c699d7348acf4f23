"""The fixtures for an engine's tests. Pytest loads this module in every session, so it imports little until then."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from twinrun.exports.reference import Reference
    from twinrun.matching.result import MatchResult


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


@pytest.fixture(scope="session")
def assert_matches(pytestconfig: pytest.Config) -> Callable[..., "MatchResult"]:
    """Run `twinrun match`, and fail unless its exit status would be 0: `assert_matches("turn1.yaml", seeds=20)`.

    It takes the arguments of `twinrun.match`. All paths count from pytest's root folder.
    """
    import twinrun
    from twinrun.captures.store import DEFAULT
    from twinrun.views.match import VIEW
    from twinrun.views.terminal import as_text

    root = pytestconfig.rootpath

    def matched(
        probe: Path | str,
        *samples: Path | str,
        captures: Path | str = DEFAULT,
        baseline: Path | str | None = None,
        save_score: Path | str | None = None,
        keep_in: Path | str | None = None,
        **options: Any,
    ) -> "MatchResult":
        __tracebackhide__ = True
        try:
            result = twinrun.match(
                root / probe,
                [root / sample for sample in samples],
                captures=root / captures,
                baseline=root / baseline if baseline else None,
                save_score=root / save_score if save_score else None,
                keep_in=root / keep_in if keep_in else None,
                **options,
            )
            if result.exit_status == 0:
                return result
            message = as_text(VIEW.for_terminal(result))
        except twinrun.TwinrunError as error:
            message = str(error)
        pytest.fail(message, pytrace=False)

    return matched
