"""Real 32-bit programs that Visual C++ optimised. They come from packages, and are cached."""

import json
import os
import shutil
import subprocess

from support.programs import needs
from twinrun import folders

WHEELS = ["distlib==0.3.1", "kiwisolver==1.1.0", "numpy==1.15.4"]
PYTHON = "conda-forge/win-32/python-3.5.3-3.tar.bz2"


def fetched():
    """Return a folder with the wheels in `site` and a 32-bit Python in `python`."""
    folder = folders.cache() / "visual-cxx"
    if folder.exists():
        return folder
    needs("uv", "uv")
    needs("micromamba", "micromamba")
    draft = folder.with_name(f"{folder.name}-{os.getpid()}")
    for_windows = ["--python-platform", "i686-pc-windows-msvc", "--python-version", "3.4"]
    install = ["uv", "pip", "install", "-q", "--no-deps", "--no-build", "--target", draft / "site"]
    subprocess.run([*install, *for_windows, *WHEELS], check=True)
    # The channel no longer has what this Python depends on, so micromamba is given the package itself.
    settings = subprocess.check_output(["micromamba", "config", "list", "channel_alias", "--json"])
    package = f"{json.loads(settings)['channel_alias']}/{PYTHON}"
    create = ["micromamba", "create", "-y", "-q", "--platform", "win-32", "-r", draft / "mamba"]
    subprocess.run([*create, "-p", draft / "python", package], check=True)
    try:
        draft.rename(folder)
    except OSError:  # A test in another process was first, with the same contents.
        shutil.rmtree(draft)
    return folder
