"""The agent, bundled into one script. It is built once for each version of its sources."""

import hashlib
from functools import cache
from importlib import resources
from pathlib import Path

from twinrun import folders
from twinrun.runner import durable
from twinrun.runner.digests import digest

_C_FILES = (
    "hooking/processor.h",
    "hooking/threads.c",
    "hooking/reads.c",
    "recorder/recorder.c",
    "recorder/pins.c",
    "recorder/hashes.c",
    "hooking/branches.c",
    "hooking/patches.c",
    "hooking/detours.c",
    "hooking/calls.c",
    "hooking/stacks_linux.c",
    "hooking/signals_linux.c",
    "hooking/windows.c",
    "hooking/seh_windows.c",
    "frames/frames.c",
    "script/script.c",
)
"""The recorder's C. The agent compiles it as one file, in this order."""


@cache
def _sources() -> tuple[Path, str]:
    root = Path(str(resources.files("twinrun.agent")))
    files = sorted([*root.glob("*.js"), *root.glob("*/*.js"), *(root / name for name in _C_FILES)])
    return root, hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


def agent_blob() -> tuple[str, Path]:
    root, version = _sources()
    path = folders.cache() / f"agent-{version}.json"
    if not path.exists():
        import frida

        script = frida.Compiler().build(  # type: ignore[no-untyped-call]
            "index.js", project_root=str(root), type_check="none", source_maps="omitted"
        )
        recorder = "".join((root / name).read_text("utf-8") for name in _C_FILES)
        durable.write_json(path, {"script": script, "recorder": recorder})
    return digest(path)["sha256"], path
