"""The registry of guests is a YAML file that lists this user's machines. Both twinrun and the user edit it."""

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

_NameOrTag = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=64)]
_Line = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]+$")]
# A ProxyCommand puts the user and the host on a command line, so neither may hold a shell's syntax.
Destination = Annotated[
    str, StringConstraints(pattern=r"^(\w[\w .@\\-]*@)?(\w[\w.-]*|[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*)$")
]

_ADDRESS = re.compile(r"(?:ssh://)?(.+@)?(?:\[(.+)\]|([^:]+))(?::([0-9]{1,9}))?")


class _Settings(yamlfile.Model):
    """The optional settings of a guest."""

    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    key: Path | None = None
    ssh_config: Path | None = None
    python: _Line | None = None
    folder: _Line = ".twinrun"
    tags: tuple[_NameOrTag, ...] = ()
    reset: tuple[str, ...] = ()


class _Entry(_Settings):
    """A guest as the file has it, under its name."""

    ssh: Destination


class _File(RootModel[dict[_NameOrTag, _Entry]]):
    pass


class Guest(_Settings):
    """A machine that runs the program. `ssh` is `[user@]host` or an alias, and None for `local`."""

    name: _NameOrTag
    ssh: Destination | None = None

    @property
    def destination(self) -> str:
        """Where the guest is, as a user would type it: `[user@]host[:port]`."""
        if self.ssh is None or self.port is None:
            return self.ssh or "this machine"
        user, at, host = self.ssh.rpartition("@")
        if ":" in host:
            host = f"[{host}]"
        return f"{user}{at}{host}:{self.port}"


LOCAL = Guest(name="local")


def local_job(number: int) -> Guest:
    """Return this machine as the guest of a second or later job. No listed guest can have such a name."""
    return LOCAL.model_copy(update={"name": f"{LOCAL.name}#{number}"})


def machine_of(name: str) -> str:
    """Return the name of the machine that a guest is. All the jobs of `local` are that one machine."""
    return name.partition("#")[0]


def path() -> Path:
    return folders.config() / "guests.yaml"


def guests() -> list[Guest]:
    """Return every guest: `local` first, then the others in the file's order."""
    return [LOCAL, *_listed()]


def _listed() -> list[Guest]:
    """Return the guests that the file lists."""
    return _load(path()) if path().exists() else []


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
    """Split `[user@]host[:port]` into the destination and the port. An IPv6 host needs brackets before a port."""
    found = _ADDRESS.fullmatch(address)
    if not found:
        return address, None
    user, bracketed_host, host, port = found.groups(default="")
    return user + (bracketed_host or host), int(port) if port else None


def new(name: str, address: str, **settings: Any) -> Guest:
    """Make a guest from what a user typed, and check that `add` would accept it. Nothing is written."""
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
    """Add the guest at the end of the file."""
    from twinrun.guests.registry_edits import with_entry  # Its library is slow to import.

    _require_unused(guest.name)
    _write(with_entry(_text(), _entry(guest)), [*_listed(), guest])


def remove(name: str) -> None:
    """Take the guest out of the file, and keep the user's comments around it."""
    from twinrun.guests.registry_edits import without_entry

    if find(name) is LOCAL:
        raise UsageError("The guest local is this machine, and is always there.", "Name another guest.")
    _write(without_entry(_text(), name), [other for other in _listed() if other.name != name])


def _require_unused(name: str) -> None:
    if any(guest.name == name for guest in guests()):
        raise UsageError(
            f"There is already a guest named {name}.", f"Choose another name, or edit it in {path()}."
        )


def _entry(guest: Guest) -> str:
    """Return the guest as YAML, without the settings that have their defaults."""
    settings = {"ssh": guest.ssh} | guest.model_dump(mode="json", exclude={"name"}, exclude_defaults=True)
    return yaml.safe_dump({guest.name: settings}, allow_unicode=True, sort_keys=False)


def _text() -> str:
    """Return the file's text with plain line feeds, in whichever encoding Notepad saved it."""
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
