"""Turns the places that a probe names into ones that the agent can find."""

import contextlib
import re
from collections import Counter
from dataclasses import replace
from functools import cached_property

from twinrun import numbers
from twinrun.errors import UsageError
from twinrun.probe.load import Probe
from twinrun.probe.places import wildcards
from twinrun.probe.places.address_files import read_addresses
from twinrun.probe.places.addresses import Address, Addresses
from twinrun.probe.places.schema import PlaceSpec
from twinrun.runner.job import Place
from twinrun.yamlfile import Key

_OFFSET = re.compile(r"(.*?[^+\s]|.*\+\+)\s*\+\s*(\d\w*|[0-9a-fA-F]+)")
_IN_MODULE = re.compile(r"(?!operator\s*!)([^!:]*)!(.*)")
_PATTERN = re.compile(r"([0-9a-f?]{2})+", re.I)


def _may_be_in_a_module(place: Place) -> bool:
    """Return whether a place is written as `game+0x1234`. Only a run shows whether `game` is a module or a symbol."""
    return place["kind"] == "symbol" and place["module"] is None and place["offset"] > 0


class Places:
    """The places of one probe, each listed once."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._target = probe, probe.spec.target
        self.listed: list[Place] = []
        self.lines: list[str] = []

    @cached_property
    def named(self) -> Addresses:
        """The names in the target's address files. They are read only when a place needs them."""
        files = enumerate(self._target.address_files)
        return read_addresses([self._probe.file(("target", "address_files", n), name) for n, name in files])

    def index(self, spec: PlaceSpec | str, key: Key, *, every: bool = False) -> int:
        """List a place and return its number. Unless `every` is set, a wildcard must match one address."""
        try:
            place = self._resolve(PlaceSpec(name=spec) if isinstance(spec, str) else spec, ())
        except ValueError as error:
            raise self._probe.error(key, error) from None
        if every and (place["kind"] == "several" or "pieces" in place):
            place["every"] = True
        if place not in self.listed:
            self.listed.append(place)
            self.lines.append(self._probe.document.where(*key))
        return self.listed.index(place)

    def fixed_names(self) -> list[tuple[str, Address]]:
        """Return the target's own names and those of its address files, where no search is needed to place them.

        A name that is wrong is passed over, since that matters only to a probe which uses it.
        """
        found = []
        for name in self._target.addresses:
            with contextlib.suppress(ValueError, UsageError):
                place = self._parse(name, None, ())
                if place["kind"] in ("address", "rva"):
                    value = int(place.get("address", "0"), 16) + place["offset"]
                    found.append(
                        (name, self._placed(Address(value, place["kind"] == "rva", place["module"])))
                    )
                elif _may_be_in_a_module(place):
                    found.append((name, Address(place["offset"], True, place["name"])))
        with contextlib.suppress(UsageError):
            uses = Counter(entry.name for entry in self.named.entries)
            for entry in self.named.entries:
                if entry.address:
                    name = entry.name if uses[entry.name] == 1 else entry.names()[0]
                    found.append((name, self._placed(entry.address)))
        return found

    def _placed(self, address: Address) -> Address:
        """Return an address with its module, and as an RVA if the target says where the disassembler has it start."""
        module, base = address.module or self._target.module, self._target.base
        if base is not None and module == self._target.module:
            address = address.counted_from(base)
        return address if address.module == module else replace(address, module=module)

    def _resolve(self, spec: PlaceSpec, above: tuple[str, ...]) -> Place:
        """Return the agent's form of a place. `above` has the target's names that led to it, to catch a loop."""
        module = spec.module or self._target.module
        place: Place
        if spec.callee:
            call = self._resolve(spec.callee, above)
            place = {"kind": "callee", "call": call, "text": f"the callee at {call['text']}", "offset": 0}
        elif spec.pattern:
            digits = "".join(spec.pattern.split())
            if not _PATTERN.fullmatch(digits) or "?" in digits[0] + digits[-1]:
                raise ValueError(
                    "a pattern is pairs of hexadecimal digits, with ?? between them for any byte"
                )
            text = " ".join(re.findall("..", digits.lower()))
            place = {"kind": "pattern", "module": module, "pattern": text, "text": text, "offset": 0}
        else:
            place = self._parse(str(spec.name).strip(), spec.module, above)
        return place | {"offset": place["offset"] + spec.offset}

    def _parse(self, text: str, module: str | None, above: tuple[str, ...]) -> Place:
        """Resolve a place that is written as text.

        A name is looked for among the target's own addresses, and then in its address files. Failing that it is an
        address, or else a symbol for the agent to find.
        """
        name, offset = text, 0
        if text not in self.named and (found := _OFFSET.fullmatch(text)):
            if not re.fullmatch(r"0[xX][0-9a-fA-F]+|\d", found[2]):
                raise ValueError(f"the offset in {text!r} is ambiguous: write it in hexadecimal, after 0x")
            name, offset = found[1], numbers.integer(found[2])
        if name in above:
            raise ValueError(f"the address {name} is defined by itself")
        if in_module := _IN_MODULE.fullmatch(name):
            module, name = in_module.groups()
        elif name in self._target.addresses:
            place = self._resolve(self._target.addresses[name], (*above, name))
            return place | {"text": text, "offset": place["offset"] + offset}
        elif name in self.named:
            place = self._from_file(self.named[name], module)
            return place | {"text": text, "offset": place["offset"] + offset}
        elif members := self._members(name, module, above):
            return {"kind": "several", "module": module, "members": members, "text": text, "offset": offset}
        if (address := numbers.address(name)) is not None:
            return self._address(address, module or self._target.module) | {"text": text, "offset": offset}
        if not name or (name[0].isdigit() and not offset):
            raise ValueError(f"{text!r} is neither a name nor an address, such as 0x00401000")
        place = {"kind": "symbol", "module": module, "name": name, "text": text, "offset": offset}
        if len(pieces := wildcards.pieces(name)) > 1:
            place["pieces"] = pieces
        return place

    def _members(self, name: str, module: str | None, above: tuple[str, ...]) -> list[Place]:
        """Return the target's own names that a wildcard matches, as places."""
        pieces = wildcards.pieces(name)
        if len(pieces) == 1:
            return []
        own = [known for known in self._target.addresses if wildcards.matches(pieces, known)]
        members = [self._parse(known, module, above) for known in own]
        for entry, whole_name in wildcards.matching_entries(pieces, self.named).items():
            if entry.name not in own:
                # Looking up an entry that has no address says what is wrong with it.
                address = entry.address or self.named[whole_name]
                members.append(self._from_file(address, module) | {"text": whole_name})
        return members

    def _from_file(self, address: Address, module: str | None) -> Place:
        module = address.module or module or self._target.module
        if address.relative:
            return {"kind": "rva", "module": module, "offset": address.value}
        place = self._address(address.value, module) | {"offset": 0}
        if address.is_as_linked:
            place["base"] = None
        return place

    def _address(self, address: int, module: str | None) -> Place:
        """Return the place of an address from a disassembler. The agent moves it to where the module is loaded."""
        base = self._target.base if module == self._target.module else None
        return {
            "kind": "address",
            "module": module,
            "address": hex(address),
            "base": None if base is None else hex(base),
        }
