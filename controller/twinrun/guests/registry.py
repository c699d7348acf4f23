"""The guests file: which machines this user has. twinrun edits it, and so may they."""

import codecs
import os
import re
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import Field, RootModel, StringConstraints, ValidationError

from twinrun import folders, yamlfile
from twinrun.errors import UsageError
from twinrun.runner.durable import Draft

Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=64)]
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]+$")]
# A ProxyCommand puts the user and the host on a command line, so neither may hold a shell's syntax.
Destination = Annotated[
    str, StringConstraints(pattern=r"^(\w[\w .@\\-]*@)?(\w[\w.-]*|[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*)$")
]

_ADDRESS = re.compile(r"(?:ssh://)?(.+@)?(?:\[(.+)\]|([^:]+))(?::([0-9]{1,9}))?")


class _Settings(yamlfile.Model):
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    key: Path | None = None
    ssh_config: Path | None = None
    python: Text | None = None
    folder: Text = ".twinrun"
    tags: tuple[Name, ...] = ()
    reset: tuple[str, ...] = ()


class _Entry(_Settings):
    ssh: Destination


class _File(RootModel[dict[Name, _Entry]]):
    pass


class Guest(_Settings):
    """A machine that runs the program. `ssh` is `[user@]host` or an alias, and None for `local`."""

    name: Name
    ssh: Destination | None = None

    @property
    def destination(self) -> str:
        if self.ssh is None or self.port is None:
            return self.ssh or "this machine"
        user, at, host = self.ssh.rpartition("@")
        return f"{user}{at}{f'[{host}]' if ':' in host else host}:{self.port}"


LOCAL = Guest(name="local")


def path() -> Path:
    return folders.config() / "guests.yaml"


def guests() -> list[Guest]:
    """`local`, then the others in the file's order."""
    return [LOCAL, *(_load(path()) if path().exists() else [])]


def _load(file: Path) -> list[Guest]:
    entries = yamlfile.load(file, _File).root
    if LOCAL.name in entries:
        raise UsageError(f"{file} names a guest local, which is this machine's name.", "Rename it.")
    return [Guest(name=name, **dict(entry)) for name, entry in entries.items()]


def find(name: str) -> Guest:
    if name == LOCAL.name:
        return LOCAL
    known = {guest.name: guest for guest in guests()}
    if name not in known:
        raise UsageError(
            f"There is no guest named {name}. The guests are: {', '.join(known)}.",
            f"Choose one of them, or add it: twinrun guest add {name} [USER@]HOST[:PORT]",
        )
    return known[name]


def split_address(address: str) -> tuple[str, int | None]:
    """`[user@]host[:port]` as the destination and the port. An IPv6 host needs brackets before a port."""
    found = _ADDRESS.fullmatch(address)
    if not found:
        return address, None
    return (found[1] or "") + (found[2] or found[3]), int(found[4]) if found[4] else None


def new(name: str, address: str, **settings: Any) -> Guest:
    """A guest that `add` would accept, from what a user typed."""
    ssh, port = split_address(address)
    try:
        guest = Guest(name=name, ssh=ssh, port=port, **settings)
    except ValidationError as error:
        problem = error.errors()[0]
        what = "destination" if problem["loc"][0] == "ssh" else problem["loc"][0]
        raise UsageError(
            f"{problem['input']!r} cannot be a guest's {what}.",
            "Write NAME [USER@]HOST[:PORT]. Names and tags are letters, digits, dots and dashes.",
        ) from None
    _require_unused(name)
    return guest


def add(guest: Guest) -> None:
    from twinrun.guests.guests_file import with_entry  # Its library is slow to import.

    _require_unused(guest.name)
    _write(with_entry(_text(), _entry(guest)), [*guests()[1:], guest])


def remove(name: str) -> None:
    """Take the guest out of the file, and keep the user's comments around it."""
    from twinrun.guests.guests_file import without_entry

    if find(name) is LOCAL:
        raise UsageError("The guest local is this machine, and is always there.", "Name another guest.")
    _write(without_entry(_text(), name), [other for other in guests()[1:] if other.name != name])


def _require_unused(name: str) -> None:
    if any(guest.name == name for guest in guests()):
        raise UsageError(
            f"There is already a guest named {name}.", f"Choose another name, or edit it in {path()}."
        )


def _entry(guest: Guest) -> str:
    settings = {"ssh": guest.ssh} | guest.model_dump(mode="json", exclude={"name"}, exclude_defaults=True)
    return yaml.safe_dump({guest.name: settings}, allow_unicode=True, sort_keys=False)


def _text() -> str:
    content = path().read_bytes() if path().exists() else b""
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return content.decode(encoding).replace("\r\n", "\n")


def _write(edited: str, wanted: list[Guest]) -> None:
    """Replace the file with the edited text, if that reads back as the wanted guests."""
    with Draft(path().resolve()) as draft:
        draft.file.write(edited.replace("\n", os.linesep).encode())
        draft.file.flush()
        try:
            intact = _load(draft.path) == wanted
        except UsageError:
            intact = False
        if not intact:
            raise UsageError(
                f"twinrun cannot make this change to {path()} without changing its other guests.",
                "Make the change in an editor. The file is as it was.",
            )
        draft.publish(sync=True)
