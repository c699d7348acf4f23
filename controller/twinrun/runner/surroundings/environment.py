"""Records a run's environment variables, without their values."""

import hashlib
import json
import os
import platform
from collections.abc import Mapping
from pathlib import Path

from twinrun.runner.digests import ENVIRONMENT

_NAMES_OF_A_MACHINE = frozenset(
    {"COMPUTERNAME", "HOST", "HOSTNAME", "LOGONSERVER", "USERDOMAIN", "USERDOMAIN_ROAMINGPROFILE"}
)
_NAMES_OF_A_SESSION = frozenset(
    {
        "_",
        "CLIENTNAME",
        "DBUS_SESSION_BUS_ADDRESS",
        "INVOCATION_ID",
        "JOURNAL_STREAM",
        "PWD",
        "PYTEST_CURRENT_TEST",
        "SESSIONNAME",
        "SHLVL",
        "STY",
        "TERM_SESSION_ID",
        "TMUX",
        "TMUX_PANE",
        "WINDOWID",
        "WT_SESSION",
    }
)
_LEFT_OUT = _NAMES_OF_A_MACHINE | _NAMES_OF_A_SESSION
"""These variables only say where a run took place, so they must not keep two runs from being compared."""


def record_environment(env: Mapping[str, str], capture: Path) -> None:
    """Write a digest of each variable into the capture's private folder.

    A short value can be guessed from its digest, which is why the file is private. The manifest has the
    digest of this file in turn, and the random nonce keeps anyone from testing guesses against that.
    """
    machine = platform.node().casefold()
    variables = {
        name: hashlib.sha256(os.fsencode(f"{name}={value}")).hexdigest()[:16]
        for name, value in env.items()
        if name not in _LEFT_OUT and value.casefold() != machine
    }
    content = {"nonce": os.urandom(16).hex(), "variables": variables}
    (capture / ENVIRONMENT).write_text(json.dumps(content), "utf-8")
