"""Tells the user what a runner did with files that may be theirs."""

import logging

from twinrun.wording import plain

_MOST_AT_ONCE = 20
_log = logging.getLogger("twinrun")
_told: set[tuple[str, str]] = set()


def tell(guest: str, notices: list[str]) -> None:
    """Log each notice once as a warning. Python prints those on standard error unless logging is set up."""
    fresh = [notice for notice in notices if (guest, notice) not in _told]
    _told.update((guest, notice) for notice in fresh)
    for notice in fresh[:_MOST_AT_ONCE]:
        _log.warning("On %s, %s", guest, plain(notice))
    if len(fresh) > _MOST_AT_ONCE:
        _log.warning("On %s, %d more files were moved likewise.", guest, len(fresh) - _MOST_AT_ONCE)
