"""Writes a hunt's probe to its file. If the hunt does not keep it, whatever was there before is put back."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from twinrun.captures.capture import refuse_inside_capture
from twinrun.captures.output_file import STANDARD_OUTPUT, in_the_way, write_output
from twinrun.captures.store import Store, new_id
from twinrun.errors import UsageError
from twinrun.hunting.probe_text import probe_text
from twinrun.probe.load import Probe, load_probe
from twinrun.probe.plan import make_plan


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
        self._require_usable_path()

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

    def _require_usable_path(self) -> None:
        refuse_inside_capture(self.path)
        if self.path.is_dir():
            raise UsageError(f"{self.path} is a folder.", "Name a file to write, such as pinned.yaml.")
        if self.path.exists():
            parts_of_probe = [*self._hunted.sources, *make_plan(self._hunted).blobs.values()]
            if any(map(self.path.samefile, parts_of_probe)):
                raise UsageError(f"{self.path} is part of the hunted probe.", "Name another file to write.")
            if not self._force:
                raise in_the_way(self.path)
        nearest = next(path for path in [self.path, *self.path.absolute().parents] if path.exists())
        if not os.access(nearest, os.W_OK) or (nearest != self.path and not nearest.is_dir()):
            raise UsageError(f"Cannot write {self.path}: {nearest} is no place for it.", "Name another file.")

    def _put_back(self, before: bytes | None) -> None:
        """Give the file the content that it had before, or remove it if there was none."""
        if before is None:
            self.path.unlink()
        else:
            write_output(self.path, before, None, force=True)


def _what_is_included(probe: Probe) -> dict[str, Any]:
    return {key: value for key, value in probe.spec if key not in ("hooks", "fixed_addresses")}
