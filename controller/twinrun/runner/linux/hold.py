"""Holds a new program while Frida attaches: its libraries are mapped, and only the C library is initialised.

Frida's own spawn would let the other libraries' initialisers run, keeps the exit status to itself, and sets the
process up differently from a bare one. Here the process sleeps in a loop that is written over its entry point for
a moment, and then gets its code and registers back.
"""

import os
import signal
import struct
import sys
from collections.abc import Iterable
from dataclasses import dataclass

# ruff: noqa: E402
assert sys.platform == "linux"

from twinrun.runner.linux import tree
from twinrun.runner.linux.loader import Loader, Memory
from twinrun.runner.linux.trace import Tracee

_LAST_SHELL_DESCRIPTOR = 9


class UnhookableError(Exception):
    """The program is of a kind that can never be hooked. Its argument says so, after the program's name."""


@dataclass(frozen=True)
class _Processor:
    """The code and the numbers with which a process of one processor is steered."""

    trap: bytes
    """An illegal instruction, which stops a thread with the counter on it."""
    system_call: bytes
    sleep: bytes
    """`for (;;) pause();`"""
    counter: int
    """Registers are given by their position in the kernel's register set."""
    number: int
    arguments: tuple[int, int]
    result: int
    eventfd: int
    """This and the next two are the numbers of system calls."""
    close: int
    prctl: int
    branch_state: int | None = None
    """A register to clear before a jump, or arm64 would take it for an indirect branch to an illegal target."""


_PROCESSORS = {
    3: _Processor(  # x86
        trap=bytes.fromhex("0f0b"),
        system_call=bytes.fromhex("cd80"),
        sleep=bytes.fromhex("b81d000000 cd80 ebf7"),
        counter=12,
        number=6,
        arguments=(0, 1),
        result=6,
        eventfd=328,
        close=6,
        prctl=172,
    ),
    62: _Processor(  # x86-64
        trap=bytes.fromhex("0f0b"),
        system_call=bytes.fromhex("0f05"),
        sleep=bytes.fromhex("b822000000 0f05 ebf7"),
        counter=16,
        number=10,
        arguments=(14, 13),
        result=10,
        eventfd=290,
        close=3,
        prctl=157,
    ),
    183: _Processor(  # arm64
        trap=bytes.fromhex("00000000"),
        system_call=bytes.fromhex("010000d4"),
        sleep=bytes.fromhex("280980d2 000080d2 010080d2 020080d2 030080d2 010000d4 faffff17"),
        counter=32,
        number=8,
        arguments=(0, 1),
        result=0,
        eventfd=19,
        close=57,
        prctl=167,
        branch_state=33,
    ),
}


class Hold:
    """Takes a process that is traced and has stopped after its exec. Close it once it is released or has ended."""

    def __init__(self, pid: int) -> None:
        self._tracee = Tracee(pid)
        self._memory = Memory(pid)
        self._placeholders: list[int] = []

    def begin(self, *, for_frida: bool = True) -> None:
        """Put the process to sleep, and stop tracing it. After an UnhookableError it is as it was."""
        if self._memory.machine not in _PROCESSORS:
            raise UnhookableError("is not an x86, x86-64 or arm64 program")
        self._processor = _PROCESSORS[self._memory.machine]
        loader = Loader(self._tracee.thread, self._memory)
        self._entry = loader.entry
        if not for_frida:
            self._run_to([self._entry])
        elif loader.is_static:
            raise UnhookableError("is statically linked")
        else:
            self._run_to_first_initialiser(loader)
        self._registers = self._tracee.registers()
        self._original = self._memory.read(self._entry, len(self._processor.sleep))
        if for_frida:
            self._make_room_for_frida()
        self._memory.swap(self._entry, self._processor.sleep)
        self._jump_to_entry({})
        self._tracee.detach()

    def end(self) -> Tracee:
        """Put the process back as it was. It stays traced and stopped, for the caller to let it go."""
        self._tracee.seize()
        self._tracee.interrupt()
        while pending := self._tracee.wait().pending:
            self._tracee.interrupt()
            self._tracee.resume(pending)
        for descriptor in self._placeholders:
            self._call(self._processor.close, descriptor)
        self._memory.swap(self._entry, self._original)
        self._tracee.set_registers(self._registers)
        return self._tracee

    def close(self) -> None:
        self._memory.close()

    def _run_to_first_initialiser(self, loader: Loader) -> None:
        """Stop at the first code that runs after the C library's initialisers, since Frida needs that library."""
        # Other C libraries, such as musl, run initialisers after the entry point.
        if loader.breakpoint is None:
            self._run_to([self._entry])
            return
        self._run_to([loader.breakpoint])
        while not loader.has_finished():
            self._tracee.step()
            self._run_to([loader.breakpoint])
        own: list[int] = []
        others = [self._entry]
        for library in loader.libraries():
            if library.initialiser and library.name.startswith("libc.so"):
                own.append(library.initialiser)
            elif library.initialiser:
                others.append(library.initialiser)
        if own and self._run_to([*own, self._entry]) == self._entry:
            return
        self._run_to(others)

    def _run_to(self, addresses: Iterable[int]) -> int:
        """Let the process run until it reaches one of these addresses, and return which."""
        originals = {address: self._memory.swap(address, self._processor.trap) for address in set(addresses)}
        self._run_to_trap()
        for address, code in reversed(originals.items()):
            self._memory.swap(address, code)
        return self._words(self._tracee.registers())[self._processor.counter]

    def _run_to_trap(self) -> None:
        self._tracee.resume()
        while (pending := self._tracee.wait().pending) != signal.SIGILL:
            self._tracee.resume(pending)

    def _make_room_for_frida(self) -> None:
        """Let Frida trace the process, and keep the lowest descriptors busy until the hold ends."""
        # Where Yama lets only ancestors trace, Frida's helper for the other word size needs this permission.
        self._call(self._processor.prctl, tree.PR_SET_PTRACER, os.getpid())
        # A script's `exec 3>log` would close Frida's connection, so Frida must not get the low descriptors.
        descriptor = 0
        while 0 <= descriptor < _LAST_SHELL_DESCRIPTOR:
            descriptor = self._call(self._processor.eventfd)
            if descriptor >= 0:
                self._placeholders.append(descriptor)

    def _call(self, number: int, first: int = 0, second: int = 0) -> int:
        """Have the process make a system call, and return its result."""
        processor = self._processor
        self._memory.swap(self._entry, processor.system_call + processor.trap)
        self._jump_to_entry(
            {processor.number: number, processor.arguments[0]: first, processor.arguments[1]: second}
        )
        self._run_to_trap()
        signed = self._memory.word.lower()
        offset = processor.result * self._memory.word_size
        return int(struct.unpack_from(f"<{signed}", self._tracee.registers(), offset)[0])

    def _jump_to_entry(self, changes: dict[int, int]) -> None:
        """Point the process at its entry point, with its saved registers apart from these changes."""
        words = self._words(self._registers)
        words[self._processor.counter] = self._entry
        if self._processor.branch_state is not None:
            words[self._processor.branch_state] = 0
        for register, value in changes.items():
            words[register] = value
        self._tracee.set_registers(struct.pack(f"<{len(words)}{self._memory.word}", *words))

    def _words(self, registers: bytes) -> list[int]:
        return [word for (word,) in struct.iter_unpack(f"<{self._memory.word}", registers)]
