"""What the engine is told of a sample: the values of `${original.seeds}` and its like."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twinrun.captures.capture import Capture
from twinrun.captures.decoded import readable_output
from twinrun.captures.events import readers
from twinrun.captures.log import EventLog
from twinrun.captures.values import jsonable
from twinrun.compare.files import formats_in, read_leaves
from twinrun.errors import suggest
from twinrun.exports.document import added_by_games, origin
from twinrun.exports.rows import json_lines
from twinrun.plugins import games
from twinrun.probe.engine import EngineSpec
from twinrun.probe.load import Probe
from twinrun.yamlfile import Key

if TYPE_CHECKING:
    from twinrun.exports.template import Template

_VALUE = re.compile(r"\$\{original\.([^}]*)\}")
_OWN = ("seeds", "json", "events", "template", "copied")


class Telling:
    """Fills the values of one sample after another into an engine's command and environment."""

    def __init__(self, probe: Probe, engine: EngineSpec) -> None:
        texts: dict[Key, str] = {("engine", "command", at): word for at, word in enumerate(engine.command)}
        texts |= {("engine", "env", name): value for name, value in engine.env.items()}
        keys = {name: key for key, text in texts.items() for name in _VALUE.findall(text)}
        self.names = list(keys)
        """The values that the engine asks for."""
        self._of_games: dict[str, Callable[[Capture], str]] = {}
        if keys.keys() - set(_OWN):
            for game in reversed(games()):
                self._of_games |= game.engine_values()
        known = [*_OWN, *self._of_games]
        for name, key in keys.items():
            if name not in known:
                raise probe.error(key, f"there is no ${{original.{name}}}.", suggest(name, known))
        if bool(engine.template) != ("template" in keys):
            raise probe.error(
                keys.get("template", ("engine", "template")),
                "`template` and ${original.template} go together.",
                "Name the template's file under `engine.template`, and put ${original.template} in the command.",
            )
        if "copied" in keys and not engine.copied:
            raise probe.error(
                keys["copied"], "no leaf is marked as copied.", "List some under `engine.copied`."
            )
        self._copied = engine.copied
        self._template: Template | None = None
        self._template_name = ""
        if engine.template:
            from twinrun.exports import template  # Jinja2 is slow to import.

            path = probe.file(("engine", "template"), engine.template)
            self._template = template.Template(path)
            self._template_name = re.sub(r"\.(j2|jinja2?)$", "", path.name)

    def values(self, capture: Capture, seeds: Sequence[str], folder: Path) -> dict[str, str]:
        """Return the values that the engine asks for. The files that some of them name are written below `folder`."""
        values = {name: self._of_games[name](capture) for name in self.names if name not in _OWN}
        values["seeds"] = ",".join(seeds)
        if "json" in self.names or self._template:
            document = added_by_games(capture).added_to(origin(capture))
        if "json" in self.names:
            values["json"] = _written(folder / "original.json", json.dumps(document))
        if self._template:
            values["template"] = _written(
                folder / "made" / self._template_name, self._template.fill(document)
            )
        if "events" in self.names:
            with (folder / "events.jsonl").open("wb") as file:
                file.writelines(_event_lines(capture))
            values["events"] = file.name
        if "copied" in self.names:
            values["copied"] = _written(folder / "copied.json", json.dumps(self._copied_leaves(capture)))
        return values

    def _copied_leaves(self, capture: Capture) -> dict[str, dict[str, Any]]:
        """Return the original's values of the leaves that the probe marks as copied, by output and path."""
        copied = {}
        for name in capture.outputs:
            output = readable_output(capture, name)
            if any(kind.read for kind in formats_in(output)):
                leaves = {
                    leaf: value for path in self._copied for leaf, value in read_leaves(output, path).items()
                }
                copied[name] = jsonable(leaves)
        return copied

    def digest(self, capture: Capture) -> str:
        """Return a digest of what the engine would learn of a run that has no seeds. Twins have the same one."""
        told: list[object] = [self._of_games[name](capture) for name in self.names if name not in _OWN]
        if "json" in self.names or self._template:
            told.append(added_by_games(capture).keys)
        if "copied" in self.names:
            told.append(self._copied_leaves(capture))
        digest = hashlib.sha256(json.dumps(told).encode())
        if "events" in self.names:
            for lines in _event_lines(capture):
                digest.update(lines)
        return digest.hexdigest()


def filled(text: str, values: dict[str, str]) -> str:
    """Return a word of the command, or a variable of the environment, with a sample's values in it."""
    return _VALUE.sub(lambda found: values[found[1]], text)


def _event_lines(capture: Capture) -> Iterable[bytes]:
    """Return the text of the export as JSON Lines, in pieces."""
    return json_lines(readers(EventLog(capture)), pinned=capture.arm == "pin")


def _written(path: Path, text: str) -> str:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(errors="backslashreplace"))
    return str(path)
