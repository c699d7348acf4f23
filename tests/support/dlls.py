"""Lets a Windows test program be linked against any DLL."""

import os
import subprocess
import sys

from twinrun import folders

_MACHINES = {"windows-x86": "i386", "windows-x86_64": "i386:x86-64"}


def importing(dll, *names, target="windows-x86"):
    """Return the flag for `compiled` that takes these functions from the DLL of that name."""
    library = folders.cache() / "imports" / f"{'-'.join([target, dll, *names])}.lib"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        draft, definition = (library.with_suffix(f".{os.getpid()}.{end}") for end in ("lib", "def"))
        definition.write_text("\n".join([f"LIBRARY {dll}", "EXPORTS", *names]))
        tool = [sys.executable, "-m", "ziglang", "dlltool", "-m", _MACHINES[target]]
        subprocess.run([*tool, "-d", definition, "-l", draft], check=True)
        definition.unlink()
        draft.replace(library)
    return str(library)
