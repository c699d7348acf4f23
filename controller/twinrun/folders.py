"""Where twinrun keeps what is personal. `TWINRUN_HOME` moves all of it under one folder."""

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs


def _folder(name: str, default: Callable[[str], Path]) -> Path:
    home = os.environ.get("TWINRUN_HOME")
    path = Path(home, name).absolute() if home else default("twinrun")
    path.mkdir(parents=True, exist_ok=True)
    return path


def config() -> Path:
    """Return the folder that holds the guests file."""
    return _folder("config", platformdirs.user_config_path)


def state() -> Path:
    """Return the home of the local guest's runner."""
    return _folder("state", platformdirs.user_state_path)


def cache() -> Path:
    """Return the folder for what can be built or downloaded again. `TWINRUN_CACHE` moves it alone."""
    path = Path(os.environ.get("TWINRUN_CACHE") or _folder("cache", platformdirs.user_cache_path))
    path.mkdir(parents=True, exist_ok=True)
    return path.absolute()
