"""The calls to Frida that hooking, following and flushing all need."""

import frida

FRIDA_ERRORS = tuple(
    value for value in vars(frida).values() if isinstance(value, type) and issubclass(value, Exception)
)
"""Frida's exceptions have no common base of their own."""


def attach(pid: int) -> frida.Session:
    """Attach to a process, without holding it up at its exit. The rings outlive it, so nothing needs saving then."""
    return frida.attach(pid, exit_monitor=False)


def let_go(script: frida.Script) -> None:
    """Let a script be collected. Its native half holds two of its methods, which would keep it for ever."""
    script._impl.off("message", script._on_message)
    script._impl.off("destroyed", script._on_destroyed)
