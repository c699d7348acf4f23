"""The file that a hunt writes. It stays only if the hunt wants it to, and costs the user no other."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from twinrun.captures.capture import refuse_inside_capture
from twinrun.captures.output_file import STANDARD_OUTPUT, in_the_way, write_output
from twinrun.captures.store import Store, new_id
from twinrun.errors import UsageError
from twinrun.hunting.written import probe_text
from twinrun.probe.load import Probe, load_probe
from twinrun.probe.plan import make_plan


class PinnedProbeFile:
    def __init__(self, hunted: Probe, path: Path | str | None, store: Store, *, force: bool) -> None:
        """Refuses a bad path now, rather than after the search."""
        self.hunted, self.asked, self.force = hunted, path is not None, force
        self.piped = path is not None and Path(path) == STANDARD_OUTPUT
        # A probe that goes to standard output is still checked as a file, which stays in the store.
        in_store = store.root / f"{new_id(hunted.path.stem)}.yaml"
        self.path = in_store if path is None or self.piped else Path(path)
        refuse_inside_capture(self.path)
        if self.path.is_dir():
            raise UsageError(f"{self.path} is a folder.", "Name a file to write, such as pinned.yaml.")
        if self.path.exists():
            if any(map(self.path.samefile, [*hunted.sources, *make_plan(hunted).blobs.values()])):
                raise UsageError(f"{self.path} is part of the hunted probe.", "Name another file to write.")
            if not force:
                raise in_the_way(self.path)
        nearest = next(each for each in [self.path, *self.path.absolute().parents] if each.exists())
        if not os.access(nearest, os.W_OK) or (nearest != self.path and not nearest.is_dir()):
            raise UsageError(f"Cannot write {self.path}: {nearest} is no place for it.", "Name another file.")

    @contextmanager
    def written(
        self, hooks: Mapping[str, Mapping[str, Any]], unpinned: Sequence[str], comments: Sequence[str]
    ) -> Iterator[tuple[Probe, Callable[[], Path]]]:
        """The probe as read back from the file, and the function to call if the file is to stay."""
        variables = self.hunted.variables
        secret = self.hunted.withheld.variables.intersection(variables)
        public = {name: value for name, value in variables.items() if name not in secret}
        stays = False

        def text_for(folder: Path) -> bytes:
            return probe_text(self._include(folder), public, hooks, unpinned, comments).encode()

        def keep() -> Path:
            nonlocal stays
            stays = True
            if self.piped:
                write_output(STANDARD_OUTPUT, text_for(Path.cwd()), None)
            return self.path

        before = self.path.read_bytes() if self.path.exists() else None
        write_output(self.path, text_for(self.path.parent), None, force=self.force, make_folders=True)
        try:
            probe = load_probe(self.path, {name: variables[name] for name in secret})
            # A site file overrules the values in a probe, but not those of --set.
            if _but_hooks(probe) != _but_hooks(self.hunted):
                probe = load_probe(self.path, variables)
            yield probe, keep
        finally:
            if not stays:
                self._put_back(before)

    def _put_back(self, before: bytes | None) -> None:
        if before is None:
            self.path.unlink()
        else:
            write_output(self.path, before, None, force=True)

    def _include(self, folder: Path) -> str:
        """Return the path by which a probe in `folder` includes the hunted one."""
        whole = self.hunted.path.parent.resolve() / self.hunted.path.name
        with suppress(ValueError):  # On another drive.
            return Path(os.path.relpath(whole, folder.resolve())).as_posix()
        return whole.as_posix()


def _but_hooks(probe: Probe) -> dict[str, Any]:
    return probe.spec.model_dump(exclude={"hooks"})
