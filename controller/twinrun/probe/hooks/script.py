"""The user's own Frida script: its text, and the fields of the events that it records."""

from twinrun.errors import suggest
from twinrun.probe.hooks.expressions import SIZES
from twinrun.probe.hooks.fields import value_field
from twinrun.probe.hooks.schema import MAX_BYTES
from twinrun.probe.load import Probe
from twinrun.runner.job import Field, Script

MAX_SCRIPT_BYTES = 1 << 20
_KEY = ("script",)


def read_script(probe: Probe) -> Script | None:
    """Return the probe's script, or None if it has none."""
    if probe.spec.script is None:
        return None
    path = probe.file(_KEY, probe.spec.script)
    if not path.is_file():
        raise probe.error(_KEY, f"the script {path} is not a file.", "Put it there, or correct its path.")
    try:
        if path.stat().st_size > MAX_SCRIPT_BYTES:
            raise probe.error(_KEY, f"the script {path} is larger than 1 MiB.", "Make it smaller.")
        source = path.read_text("utf-8-sig")
    except OSError as error:
        raise probe.error(_KEY, f"the script {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        source = None
    if source is None or "\0" in source:
        raise probe.error(_KEY, f"the script {path} is not UTF-8 text.", "Save it as UTF-8.")
    return {"name": path.name, "source": source}


def script_field(name: str, kind: str) -> Field:
    """Return the recorder's form of a field whose value the script gives, or raise `ValueError`."""
    field = value_field(name, {"op": "given"}, kind)
    if kind == "string":
        field.update({"kind": "string", "type": "utf-8", "size": MAX_BYTES})
    elif kind == "bytes":
        field.update({"kind": "bytes", "size": MAX_BYTES})
    elif kind not in SIZES:
        raise ValueError(f"unknown type {kind!r}. {suggest(kind, [*SIZES, 'string', 'bytes'])}")
    return field
