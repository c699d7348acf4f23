"""Compiles C with the `ziglang` package, so that no system compiler is needed."""

import platform
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from twinrun.errors import UsageError

Target = Literal["native", "windows-x86", "windows-x86_64", "linux-x86_64", "linux-aarch64"]

# Unoptimised code keeps every function whole and every call a call, as hooks need.
_FLAGS = ("-O0", "-fno-sanitize=undefined", "-mcpu=baseline")


def triple(target: Target) -> str:
    """Return Zig's name for the target. On Windows, `native` is the 32-bit build."""
    system, _, machine = target.partition("-")
    if system == "windows" or (target == "native" and platform.system() == "Windows"):
        return f"{machine or 'x86'}-windows-gnu"
    if target == "native" and platform.system() != "Linux":
        raise UsageError(
            f"The stand-in has no build for {platform.system()}.", "Run this on Linux or Windows."
        )
    # Naming glibc links it dynamically, which Frida needs.
    return f"{machine or platform.machine()}-linux-gnu.2.28"


def compile_c(
    sources: Sequence[Path], output: Path, target: Target = "native", flags: Sequence[str] = ()
) -> Path:
    """Compile and link `sources` into `output`. `flags` come last: `-shared`, `-rdynamic`, `-O2`."""
    arguments = ["cc", "-target", triple(target), *_FLAGS, *map(str, sources), "-o", str(output), *flags]
    return _make(output, arguments)


def import_library(definition: Path, output: Path) -> Path:
    """Make the library with which a 32-bit Windows program imports what a `.def` file lists."""
    return _make(output, ["dlltool", "-m", "i386", "-d", str(definition), "-l", str(output)])


def _make(output: Path, arguments: list[str]) -> Path:
    """Run Zig with these arguments, and return the file that they make."""
    command = [sys.executable, "-m", "ziglang", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise UsageError(
            f"Compiling {output.name} failed:\n{done.stderr.strip()}",
            "Correct what the compiler names, and check that its cache folder can be written.",
        )
    return output
