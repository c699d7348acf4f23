"""Builds the stand-in game, once for each version of its sources."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from twinrun import folders
from twinrun.errors import UsageError
from twinrun.runner import disk
from twinrun.standin.compiler import Target, compile_c, import_library, triple

__all__ = ["Build", "Target", "build", "compile_c"]

_SOURCES = Path(__file__).parent
_ADDRESSES = "addresses.json"
_SAVES = "saves"
_STRICT = ("-Wall", "-Werror")
_LINUX_FLAGS = ("-g0", "-fPIE", "-pie", "-rdynamic")
# Without auto-import the code names its globals directly, as Visual C++'s does.
_WINDOWS_FLAGS = ("-fno-auto-import", "-luser32", "-lgdi32")
# Zig would link the Universal C library, so this build names all its libraries and brings its own start-up code.
_DIRECT3D_FLAGS = ("-nostdlib", "-Wl,--entry=Start", "-lkernel32", "-lwinmm", "-ld3d9", "-ldinput8")
_DIRECT3D_DEFINES = (
    "-DDIRECT3D",
    "-U__MSVCRT_VERSION__",
    "-D__MSVCRT_VERSION__=0x1000",
    "-D__USE_MINGW_ANSI_STDIO=0",
)


@dataclass(frozen=True)
class Build:
    """A finished build. It is shared, so run it from another folder."""

    executable: Path
    saves: Path
    """Holds turn1-state.sav and ref-turn2.sav."""
    addresses: dict[str, int]

    @property
    def addresses_file(self) -> Path:
        return self.executable.with_name(_ADDRESSES)


def build(target: Target = "native", *, direct3d: bool = False) -> Build:
    """Return the cached build for `target`, and make it if there is none. Several processes may do so at once.

    With `direct3d` it draws with Direct3D 9, polls DirectInput, and takes its C library from msvcr100.dll.
    """
    if direct3d and triple(target) != triple("windows-x86"):
        raise UsageError(f"The stand-in has no Direct3D build for {target}.", "Ask for windows-x86.")
    kind = f"{triple(target)}-direct3d" if direct3d else triple(target)
    folder = folders.cache() / "stand-in" / f"{kind}-{_sources_hash()}"
    name = "stand-in.exe" if "windows" in triple(target) else "stand-in"
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            made = Path(scratch, "made")
            made.mkdir()
            executable = Path(scratch, name)
            if direct3d:
                _compile_with_direct3d(executable)
            else:
                _compile(target, executable)
            _keep(target, executable, made)
            try:
                disk.patiently(lambda: folder.exists() or made.rename(folder))
            except OSError:
                # Another process finished first, and its build may already be in use.
                if not folder.exists():
                    raise
    addresses = json.loads((folder / _ADDRESSES).read_bytes())
    return Build(folder / name, folder / _SAVES, {key: int(text, 16) for key, text in addresses.items()})


def _sources_hash() -> str:
    digest = hashlib.sha256(version("ziglang").encode())
    for path in sorted(_SOURCES.iterdir()):
        if path.suffix in (".c", ".h", ".def", ".py"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _compile(target: Target, executable: Path) -> None:
    flags = _WINDOWS_FLAGS if executable.suffix == ".exe" else _LINUX_FLAGS
    compile_c(sorted(_SOURCES.glob("*.c")), executable, target, [*_STRICT, *flags])


def _compile_with_direct3d(executable: Path) -> None:
    """Compile and link apart, since Zig hides the C library's headers from a command that has `-nostdlib`."""
    flags = ["-c", *_STRICT, "-fno-auto-import", "-fno-stack-protector", *_DIRECT3D_DEFINES]
    objects = [
        compile_c([source], executable.with_name(f"{source.stem}.obj"), "windows-x86", flags)
        for source in sorted(_SOURCES.glob("*.c"))
    ]
    c_library = import_library(_SOURCES / "msvcr100.def", executable.with_name("msvcr100.lib"))
    compile_c([*objects, c_library], executable, "windows-x86", [*_WINDOWS_FLAGS, *_DIRECT3D_FLAGS])


def _keep(target: Target, executable: Path, made: Path) -> None:
    """Take from the scratch folder only what the real game has, which is no debug symbols."""
    from twinrun.standin.symbols import read_addresses  # Slow to import, and a cached build needs none of it.

    addresses = {name: f"{address:#010x}" for name, address in read_addresses(executable).items()}
    (made / _ADDRESSES).write_text(json.dumps(addresses, indent=2) + "\n")

    if triple(target) == triple("native"):
        subprocess.run([executable, "--write-saves"], cwd=made, check=True, stdout=subprocess.DEVNULL)
        disk.rename(made / "SavedGames", made / _SAVES)
    else:
        shutil.copytree(build("native").saves, made / _SAVES)
    shutil.copy(executable, made)
