"""A Windows guest gives no terminal, and says so."""

import pytest

import twinrun
from twinrun.errors import TwinrunError

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]


def test_a_probe_that_asks_for_a_terminal_is_refused_in_plain_words(lab, windows_guest):
    probe = lab.probe("command: [cmd.exe, /c, echo]\nterminal: true")
    with pytest.raises(TwinrunError, match="`terminal` works only on Linux"):
        twinrun.run(probe, guest=windows_guest, arm="bare")
