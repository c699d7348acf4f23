"""The file that a hunt writes. It stays only if the hunt wants it to, and costs the user no other."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from twinrun.captures.store import Store, new_id
from twinrun.errors import UsageError
from twinrun.hunting.written import probe_text
from twinrun.operations.findings import secret_variables
from twinrun.probe.load import Probe, load_probe
from twinrun.probe.plan import make_plan


class ProbeFile:
    def __init__(self, hunted: Probe, path: Path | str | None, store: Store, *, force: bool) -> None:
        """Refuses a bad path now, rather than after the search."""
        self.hunted, self.asked, self.force = hunted, path is not None, force
        self.path = store.root / f"{new_id(hunted.path.stem)}.yaml" if path is None else Path(path)
        if self.path.is_dir():
            raise UsageError(f"{self.path} is a folder.", "Name a file to write, such as pinned.yaml.")
        if self.path.exists():
            if any(map(self.path.samefile, [*hunted.sources, *make_plan(hunted).blobs.values()])):
                raise UsageError(f"{self.path} is part of the hunted probe.", "Name another file to write.")
            if not force:
                raise UsageError(f"{self.path} exists.", "Name another file, or replace it with --force.")
        nearest = next(each for each in [self.path, *self.path.absolute().parents] if each.exists())
        if not os.access(nearest, os.W_OK) or (nearest != self.path and not nearest.is_dir()):
            raise UsageError(f"Cannot write {self.path}: {nearest} is no place for it.", "Name another file.")

    @contextmanager
    def written(
        self, hooks: Mapping[str, Mapping[str, Any]], unpinned: Sequence[str], comments: Sequence[str]
    ) -> Iterator[tuple[Probe, Callable[[], Path]]]:
        """The probe as read back from the file, and the function to call if the file is to stay."""
        variables, secret = self.hunted.variables, secret_variables(self.hunted)
        public = {name: value for name, value in variables.items() if name not in secret}
        stays = False

        def keep() -> Path:
            nonlocal stays
            stays = True
            return self.path

        try:
            before = self.path.read_bytes() if self.force and self.path.exists() else None
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("x" if before is None else "w", encoding="utf-8") as file:
                file.write(probe_text(self._include(), public, hooks, unpinned, comments))
        except OSError as error:
            raise UsageError(f"Cannot write {self.path}: {error.strerror}.", "Name another file.") from None
        try:
            probe = load_probe(self.path, {name: variables[name] for name in secret})
            # A site file overrules the values in a probe, but not those of --set.
            if _but_hooks(probe) != _but_hooks(self.hunted):
                probe = load_probe(self.path, variables)
            yield probe, keep
        finally:
            if not stays:
                self.path.unlink() if before is None else self.path.write_bytes(before)

    def _include(self) -> str:
        whole = self.hunted.path.parent.resolve() / self.hunted.path.name
        with suppress(ValueError):  # On another drive.
            return Path(os.path.relpath(whole, self.path.parent.resolve())).as_posix()
        return whole.as_posix()


def _but_hooks(probe: Probe) -> dict[str, Any]:
    return probe.spec.model_dump(exclude={"hooks"})
