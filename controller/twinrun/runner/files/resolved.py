"""Settles where a probe's paths lead, before the program can change that."""

import os
from dataclasses import dataclass
from pathlib import Path

from twinrun.runner.files import aside, patterns
from twinrun.runner.files.patterns import Pattern
from twinrun.runner.job import STREAMS, Input, Workload


@dataclass(frozen=True)
class ResolvedPaths:
    """The inputs, outputs and protected files of one run, as places on this machine."""

    root: Path
    """The working directory, as the probe writes it."""
    real_root: Path
    """The same directory, by a path with no link in it."""
    root_is_own: bool
    """Whether twinrun made the working directory."""
    inputs: list[tuple[Pattern, Input]]
    outputs: dict[str, Pattern]
    """The outputs that are files, by the probe's text for each."""
    protected: list[Pattern]
    skipped: list[Path]
    """twinrun's own folders, which no pattern names."""

    def is_users(self, path: Path) -> bool:
        """Return whether the path lies in the user's folders, and not in a directory that twinrun made."""
        return not (self.root_is_own and path.is_relative_to(self.real_root))

    def among_users_files(self) -> aside.Named:
        """Return the part of these paths that has to be locked, set aside and put back."""
        written = [*self.outputs.values(), *(pattern for pattern, _ in self.inputs)]
        return aside.Named(
            directory=None if self.root_is_own else self.real_root,
            written=[pattern for pattern in written if self.is_users(pattern.base)],
            protected=[pattern for pattern in self.protected if self.is_users(pattern.base)],
            inputs=[file["sha256"] for _, file in self.inputs],
            skipped=self.skipped,
        )


def resolve_paths(workload: Workload, root: Path, home: Path, capture: Path) -> ResolvedPaths:
    """Return where the workload's paths lead at this moment."""
    real_root, capture = root.resolve(), capture.resolve()
    skipped = [home, capture]
    if not real_root.is_relative_to(capture.parent):
        skipped.append(capture.parent)
    outputs = [_expand_home(text) for text in workload["outputs"] if text not in STREAMS]
    protected = [_expand_home(text) for text in workload["protect"]]
    return ResolvedPaths(
        root=root,
        real_root=real_root,
        root_is_own=workload["directory"] is None,
        inputs=[(patterns.resolve(file["path"], root, one_file=True), file) for file in workload["inputs"]],
        outputs={text: patterns.resolve(text, root) for text in outputs},
        protected=[patterns.resolve(text, root, whole_folders=True) for text in protected],
        skipped=skipped,
    )


def _expand_home(text: str) -> str:
    return os.path.expanduser(text)  # noqa: PTH111 (A Path would respell the rest of the pattern.)
