"""The agent, bundled into one script. It is built once for each version of its sources."""

import hashlib
import re
from functools import cache
from importlib import resources
from pathlib import Path

from twinrun import folders
from twinrun.runner import digests, durable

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
    "processes/processes_linux.c",
    "frames/frames.c",
    "script/script.c",
)
"""The recorder's C. The agent compiles it as one file, in this order."""
_TRACER_FILES = ("tracing/lanes.c", "tracing/inline.c", "tracing/follow.c")
"""The C that follows the recorder's in a traced run."""
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_INDENT = re.compile(r"^ +", re.MULTILINE)


def _compact(source: str) -> str:
    """Return C without its comments and indents. Every hooked process is sent the rest, and compiles it."""
    return _INDENT.sub("", _COMMENT.sub(" ", source))


@cache
def _sources() -> tuple[Path, str]:
    root = Path(str(resources.files("twinrun.agent")))
    files = sorted(
        [*root.glob("*.js"), *root.glob("*/*.js"), *(root / name for name in _C_FILES + _TRACER_FILES)]
    )
    return root, hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


def agent_blob() -> tuple[str, Path]:
    """Return the SHA-256 and the path of the file that holds the agent's script and its C."""
    root, version = _sources()
    path = folders.cache() / f"agent-{version}.json"
    if not path.exists():
        import frida

        script = frida.Compiler().build(  # type: ignore[no-untyped-call]
            "index.js", project_root=str(root), type_check="none", source_maps="omitted"
        )
        recorder = "".join((root / name).read_text("utf-8") for name in _C_FILES)
        tracer = "".join((root / name).read_text("utf-8") for name in _TRACER_FILES)
        durable.write_json(
            path, {"script": script, "recorder": _compact(recorder), "tracer": _compact(tracer)}
        )
    # Every run asks, so the digest is remembered. If the file cannot be read, the second call raises the reason.
    return digests.current(path) or digests.digest(path)["sha256"], path
