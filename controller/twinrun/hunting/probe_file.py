"""Writes a hunt's probe to its file. If the hunt does not keep it, whatever was there before is put back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from twinrun.captures.output_file import STANDARD_OUTPUT, write_output
from twinrun.captures.store import Store, new_id
from twinrun.hunting.probe_text import probe_text
from twinrun.probe.load import Probe, load_probe
from twinrun.running.probe_destination import require_place_for_probe


class PinnedProbeFile:
    """Where the probe with a hunt's pins goes: to `path`, or without one into the store.

    A bad path is refused at once, rather than after the search.
    """

    def __init__(self, hunted: Probe, path: Path | str | None, store: Store, *, force: bool) -> None:
        self.asked = path is not None
        """Whether the user named a file."""
        self._hunted, self._force = hunted, force
        self._piped = path is not None and Path(path) == STANDARD_OUTPUT
        # A probe that goes to standard output is still checked as a file, which stays in the store.
        in_store = store.root / f"{new_id(hunted.path.stem)}.yaml"
        self.path = in_store if path is None or self._piped else Path(path)
        self._kept = False
        require_place_for_probe(self.path, hunted, "hunted", force=force)

    @contextmanager
    def written(
        self,
        hooks: Mapping[str, Mapping[str, Any]],
        unpinned: Sequence[str],
        comments: Sequence[str],
        *,
        fixed_addresses: bool,
    ) -> Iterator[Probe]:
        """Write the file, and yield the probe as read back from it. Unless the block calls `keep`, it is undone."""
        variables = self._hunted.variables
        secret = {name: value for name, value in variables.items() if name in self._hunted.withheld.variables}

        def text_for(folder: Path) -> bytes:
            text = probe_text(
                self._hunted, folder, hooks, unpinned, comments, fixed_addresses=fixed_addresses
            )
            return text.encode()

        before = self.path.read_bytes() if self.path.exists() else None
        write_output(self.path, text_for(self.path.parent), None, force=self._force, make_folders=True)
        self._kept = False
        try:
            probe = load_probe(self.path, secret)
            # A site file overrules the values in a probe, but not those of --set.
            if _what_is_included(probe) != _what_is_included(self._hunted):
                probe = load_probe(self.path, variables)
            yield probe
        finally:
            if not self._kept:
                self._put_back(before)
        if self._kept and self._piped:
            write_output(STANDARD_OUTPUT, text_for(Path.cwd()), None)

    def keep(self) -> Path:
        """Let the written file stay, and return its path."""
        self._kept = True
        return self.path

    def _put_back(self, before: bytes | None) -> None:
        """Give the file the content that it had before, or remove it if there was none."""
        if before is None:
            self.path.unlink()
        else:
            write_output(self.path, before, None, force=True)


def _what_is_included(probe: Probe) -> dict[str, Any]:
    return {key: value for key, value in probe.spec if key not in ("hooks", "fixed_addresses")}
