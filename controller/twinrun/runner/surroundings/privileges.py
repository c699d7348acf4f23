"""Tells which user or group a program would take on by itself, and does not get in a hooked run."""

import os
import stat
import sys
from collections.abc import Callable
from pathlib import Path


def withheld_privilege(executable: Path, user: str | None) -> str | None:
    """Return words such as "the group games", or None if hooks take nothing from the program.

    Linux ignores the set-user-ID and set-group-ID bits for a program that someone other than root traces or filters.
    `user` is the account that root runs the program as.
    """
    if sys.platform == "win32":
        return None
    import grp
    import pwd

    if user:
        account = pwd.getpwnam(user)
        own_user, own_groups = account.pw_uid, {account.pw_gid}
    else:
        own_user, own_groups = os.geteuid(), {os.getegid(), *os.getgroups()}
    try:
        status, mount = executable.stat(), os.statvfs(executable)
    except OSError:
        return None
    if own_user == 0 or mount.f_flag & os.ST_NOSUID:
        return None
    if status.st_mode & stat.S_ISUID and status.st_uid != own_user:
        return f"the user {_name(status.st_uid, lambda number: pwd.getpwuid(number).pw_name)}"
    if status.st_mode & stat.S_ISGID and status.st_gid not in own_groups:
        return f"the group {_name(status.st_gid, lambda number: grp.getgrgid(number).gr_name)}"
    return None


def _name(number: int, look_up: Callable[[int], str]) -> str:
    try:
        return look_up(number)
    except KeyError:
        return str(number)
