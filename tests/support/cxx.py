"""Builds C++ programs with each of the ways in which compilers unwind an exception."""

import subprocess
import sys
from pathlib import Path

from support.programs import needs
from twinrun.standin.compiler import triple

_ZIG = [sys.executable, "-m", "ziglang"]


def build_cxx(source, toolchain, flags):
    """Compile `source` in the current folder, and return the name of the stripped executable.

    The toolchain is `gcc`, one of Zig's targets, or a Windows target with `msvc-` before it. That
    last kind has the calling conventions and the exceptions of Visual C++, and can include no header.
    """
    Path("main.cc").write_text(source)
    target = toolchain.removeprefix("msvc-")
    name = "program.exe" if target.startswith("windows") else "program"
    if toolchain == "gcc":
        needs("g++", "g++")
        commands = [["g++", "-w", "-s", *flags, "main.cc", "-o", name]]
    elif toolchain == target:
        usual = ["-target", triple(target), "-w", "-s", "-mcpu=baseline", "-fno-sanitize=undefined"]
        commands = [[*_ZIG, "c++", *usual, *flags, "main.cc", "-o", name]]
    else:
        msvc = "i686-pc-windows-msvc" if target.endswith("x86") else "x86_64-pc-windows-msvc"
        usual = ["-target", msvc, "-w", "-fexceptions", "-fcxx-exceptions", "-fno-stack-protector"]
        commands = [
            [*_ZIG, "clang", *usual, *flags, "-c", "main.cc", "-o", "main.obj"],
            [*_ZIG, "cc", "-target", triple(target), "-s", "main.obj", "-o", name],
        ]
    for command in commands:
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return name
