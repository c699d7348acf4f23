"""The names that the user's address files give to addresses, and how a name is looked up among them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from twinrun.errors import UsageError


@dataclass(frozen=True, slots=True)
class Address:
    """An address as the disassembler shows it or, if `relative`, an RVA, which counts from the start of the module."""

    value: int
    relative: bool = False
    module: str | None = None
    size: int | None = field(default=None, compare=False)
    is_as_linked: bool = field(default=False, compare=False)
    """Whether a linker gave the address. It is then at the file's own base, wherever a disassembler has the file."""

    def counted_from(self, base: int) -> "Address":
        """Return the address as an RVA, given where the disassembler has its module start."""
        if self.relative or self.is_as_linked:
            return self
        return replace(self, value=self.value - base, relative=True)

    def __str__(self) -> str:
        text = f"{self.value:#010x}"
        if self.relative:
            text = f"RVA {text}"
        if self.module:
            text += f" in {self.module}"
        return text


class AddressEntry(NamedTuple):
    """One mention of a name. Without an address, `fault` says why; that matters only if the name is used."""

    name: str
    group: str
    source: str
    address: Address | None
    fault: str = ""

    def names(self) -> list[str]:
        """Return the name with all its groups before it, and then with fewer and fewer."""
        if not self.group:
            return [self.name]
        scopes = self.group.split("::")
        return ["::".join([*scopes[start:], self.name]) for start in range(len(scopes) + 1)]


class Addresses(Mapping[str, Address]):
    """Addresses by `name` or `group::name`. Looking up an unclear name raises UsageError; `in` never does."""

    def __init__(self, entries: Iterable[AddressEntry] = ()) -> None:
        self.entries = tuple(entries)
        self._by_name: dict[str, list[AddressEntry]] = {}
        for entry in self.entries:
            for name in entry.names():
                self._by_name.setdefault(name, []).append(entry)

    def __getitem__(self, name: str) -> Address:
        entries = self._by_name[name]
        for entry in entries:
            if entry.fault:
                raise UsageError(
                    f"{entry.source}: {name} {entry.fault}.",
                    'Write it in hex, such as "0x00401000": under "address" as the disassembler shows it, '
                    'or under "rva" if it counts from the start of the module.',
                )
        refuse_conflict(name, entries)
        assert entries[0].address is not None
        return entries[0].address

    def counted_from(self, base: int) -> "Addresses":
        """Return these names with RVAs, given where the disassembler has the module start."""
        return Addresses(
            entry._replace(address=entry.address.counted_from(base)) if entry.address else entry
            for entry in self.entries
        )

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)


def refuse_conflict(name: str, entries: list[AddressEntry]) -> None:
    """Raise an error unless all these entries for one name have the same address."""
    first = entries[0]
    if other := next((entry for entry in entries if entry.address != first.address), None):
        fix = "Remove or rename one of them."
        if first.group and other.group and first.group != other.group:
            fix = f"Say which: {first.group}::{first.name} or {other.group}::{other.name}."
        raise UsageError(
            f"{name} is {first.address} in {first.source}, but {other.address} in {other.source}.", fix
        )
