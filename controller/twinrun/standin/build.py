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
from twinrun.runner import disk
from twinrun.standin.compiler import Target, compile_c, triple

__all__ = ["Build", "Target", "build", "compile_c"]

_SOURCES = Path(__file__).parent
_ADDRESSES = "addresses.json"
_SAVES = "saves"
_LINUX_FLAGS = ("-g0", "-fPIE", "-pie", "-rdynamic")
# Without auto-import the code names its globals directly, as Visual C++'s does.
_WINDOWS_FLAGS = ("-fno-auto-import", "-luser32", "-lgdi32")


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


def build(target: Target = "native") -> Build:
    """Return the cached build for `target`, and make it if there is none. Several processes may do so at once."""
    folder = folders.cache() / "stand-in" / f"{triple(target)}-{_sources_hash()}"
    name = "stand-in.exe" if "windows" in triple(target) else "stand-in"
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            made = Path(scratch, "made")
            made.mkdir()
            _make(target, Path(scratch, name), made)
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
        if path.suffix in (".c", ".h", ".py"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _make(target: Target, executable: Path, made: Path) -> None:
    """Link in a scratch folder and keep only what the real game has, which is no debug symbols."""
    from twinrun.standin.symbols import read_addresses  # Slow to import, and a cached build needs none of it.

    windows = executable.suffix == ".exe"
    flags = _WINDOWS_FLAGS if windows else _LINUX_FLAGS
    compile_c(sorted(_SOURCES.glob("*.c")), executable, target, ["-Wall", "-Werror", *flags])
    addresses = {name: f"{address:#010x}" for name, address in read_addresses(executable).items()}
    (made / _ADDRESSES).write_text(json.dumps(addresses, indent=2) + "\n")

    if triple(target) == triple("native"):
        subprocess.run([executable, "--write-saves"], cwd=made, check=True, stdout=subprocess.DEVNULL)
        disk.rename(made / "SavedGames", made / _SAVES)
    else:
        shutil.copytree(build("native").saves, made / _SAVES)
    shutil.copy(executable, made)
