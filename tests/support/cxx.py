"""Builds C++ programs with each of the ways in which compilers unwind an exception."""

import subprocess
import sys
from pathlib import Path

import ziglang

from support.programs import needs
from twinrun.standin.compiler import compile_c, triple

_ZIG = [sys.executable, "-m", "ziglang"]
_ZIG_SOURCES = Path(ziglang.__file__).with_name("lib")

_RUNTIME = """
#include "abort_message.cpp"
#include "cxa_aux_runtime.cpp"
#include "cxa_default_handlers.cpp"
#include "cxa_exception.cpp"
#include "cxa_exception_storage.cpp"
#include "cxa_handlers.cpp"
#include "cxa_personality.cpp"
#include "cxa_virtual.cpp"
#include "fallback_malloc.cpp"
#include "private_typeinfo.cpp"
#include "stdlib_exception.cpp"
#include "stdlib_typeinfo.cpp"
void operator delete(void *block) noexcept { free(block); }
void operator delete(void *block, size_t) noexcept { free(block); }
"""
"""The part of LLVM's C++ library that throws and catches. Zig takes minutes to build the whole, for each target."""
_RUNTIME_FLAGS = [
    *("-std=c++23", "-Os", "-DNDEBUG", "-DLIBCXXABI_SILENT_TERMINATE", "-D_LIBCXXABI_HAS_NO_THREADS"),
    *("-D_LIBCXXABI_BUILDING_LIBRARY", "-D_LIBCPP_BUILDING_LIBRARY"),
    *(f"-I{_ZIG_SOURCES / library / 'src'}" for library in ("libcxxabi", "libcxx")),
]


def build_cxx(source, toolchain, flags):
    """Compile `source` in the current folder, and return the name of the stripped executable.

    The toolchain is `gcc`, one of Zig's targets, or a Windows target with `msvc-` before it. That
    last kind has the calling conventions and the exceptions of Visual C++, and can include no header.
    With one of Zig's targets, the program has one thread, and only the headers of C.
    """
    Path("main.cc").write_text(source)
    target = toolchain.removeprefix("msvc-")
    name = "program.exe" if target.startswith("windows") else "program"
    if toolchain == "gcc":
        needs("g++", "g++")
        _run("g++", "-w", "-s", *flags, "main.cc", "-o", name)
        return name
    if toolchain == target:
        Path("runtime.cc").write_text(_RUNTIME)
        usual = ["-target", triple(target), "-w", "-mcpu=baseline", "-fno-sanitize=undefined"]
        _run(*_ZIG, "c++", *usual, *_RUNTIME_FLAGS, "-c", "runtime.cc", "-o", "runtime.o")
        _run(*_ZIG, "c++", *usual, *flags, "-c", "main.cc", "-o", "main.o")
        objects, linking = [Path("main.o"), Path("runtime.o")], ["-lunwind"]
    else:
        msvc = "i686-pc-windows-msvc" if target.endswith("x86") else "x86_64-pc-windows-msvc"
        usual = ["-target", msvc, "-w", "-fexceptions", "-fcxx-exceptions", "-fno-stack-protector"]
        _run(*_ZIG, "clang", *usual, *flags, "-c", "main.cc", "-o", "main.obj")
        objects, linking = [Path("main.obj")], []
    # Zig builds MinGW's library anew for each set of flags, so this links as C programs do. Their symbols are in a PDB.
    if not target.startswith("windows"):
        linking.append("-s")
    compile_c(objects, Path(name), target, linking)
    return name


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
