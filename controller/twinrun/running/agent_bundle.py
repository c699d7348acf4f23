"""The agent, bundled into one script. It is built once for each version of its sources."""

import hashlib
from functools import cache
from importlib import resources
from pathlib import Path

from twinrun import folders
from twinrun.runner import durable
from twinrun.runner.digests import digest


@cache
def _sources() -> tuple[Path, str]:
    root = Path(str(resources.files("twinrun.agent")))
    files = sorted([*root.glob("*.js"), *root.glob("*.c")])
    return root, hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


def agent_blob() -> tuple[str, Path]:
    root, version = _sources()
    path = folders.cache() / f"agent-{version}.json"
    if not path.exists():
        import frida

        script = frida.Compiler().build(  # type: ignore[no-untyped-call]
            "index.js", project_root=str(root), type_check="none", source_maps="omitted"
        )
        recorder = "".join((root / name).read_text("utf-8") for name in ("recorder.c", "pins.c"))
        durable.write_json(path, {"script": script, "recorder": recorder})
    return digest(path)["sha256"], path
