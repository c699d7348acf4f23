"""Finds where an executable file uses given constants."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from twinrun.binaries import x86
from twinrun.binaries.constants import SMALLEST, WELL_KNOWN
from twinrun.binaries.image import Function, Image, ImageSection, read_image
from twinrun.binaries.search import Needles, Use, matches
from twinrun.errors import UsageError
from twinrun.probe.places.addresses import Addresses

_GHIDRA_LABELS = ("LAB_", "DAT_", "caseD_", "switchD")
"""The names that Ghidra makes up for places that are not functions begin with these."""


@dataclass(frozen=True)
class Hit:
    """One use of a constant."""

    constant: int
    meaning: str | None
    """What the constant is well known for, if anything."""
    address: int
    place: str
    """The address as a probe writes it: `module+0xRVA`."""
    section: str
    instruction: str | None
    """The code that uses the constant, or None if it is stored as data."""
    function: str | None
    """The address as `name+0xOFFSET`, if a function is known around it or before it."""
    inside: bool
    """Whether the hit surely lies in that function. If not, the function is only the nearest name before the hit."""


def scan_file(file: Path, constants: Sequence[int] = (), addresses: Addresses | None = None) -> list[Hit]:
    """Return the uses of `constants`, or else of the well-known generators' constants, in order of address."""
    for constant in constants:
        if not SMALLEST <= constant < 1 << 64:
            raise UsageError(
                f"{constant:#x} cannot be scanned for.",
                f"Give a constant from {SMALLEST:#x} up, of at most 64 bits.",
            )
    image = read_image(file)
    needles = _needles(image, constants or list(WELL_KNOWN))
    functions = _functions(image, addresses or Addresses())
    hits = [
        _hit(image, section, use, functions)
        for section in image.sections
        for use in _uses(image, section, needles)
    ]
    return sorted(hits, key=lambda hit: (hit.address, hit.constant))


def _hit(image: Image, section: ImageSection, use: Use, functions: list[Function]) -> Hit:
    function = _function_at(functions, section, use.address) if use.instruction else None
    in_function = None
    if function:
        in_function = f"{function.name or hex(function.address)}+{use.address - function.address:#x}"
    return Hit(
        constant=use.constant,
        meaning=WELL_KNOWN.get(use.constant),
        address=use.address,
        place=f"{image.name}+{use.address - image.base:#x}",
        section=section.name,
        instruction=use.instruction,
        function=in_function,
        inside=function is not None and function.size > 0,
    )


def _needles(image: Image, constants: Sequence[int]) -> Needles:
    """Return the bytes by which each constant shows in this file. If two share them, the smaller constant wins."""
    needles = {}
    for constant in sorted(constants, reverse=True):
        high, low = divmod(constant, 1 << 32)
        if not high:
            needle = low.to_bytes(4, "little")
        elif image.architecture != "x86":
            needle = constant.to_bytes(8, "little")
        else:
            # A 32-bit program handles the constant in halves. The low one stands for it, unless that is too small.
            needle = (low if low >= SMALLEST else high).to_bytes(4, "little")
        needles[needle] = constant
    return needles


def _uses(image: Image, section: ImageSection, needles: Needles) -> Iterator[Use]:
    if not section.executable:
        first_aligned = -section.address % 4
        for offset, needle in matches(section.data, needles, first_aligned, 4):
            yield Use(section.address + offset, needles[needle], None)
    elif image.architecture == "arm64":
        from twinrun.binaries import arm64

        yield from arm64.uses(image, section, needles)
    else:
        yield from x86.uses(image, section, needles)


def _functions(image: Image, addresses: Addresses) -> list[Function]:
    """Return the file's functions and the user's, one for each start, in order. The user's name wins."""
    merged: dict[int, Function] = {}
    for function in (*image.functions, *_named_by_user(image, addresses)):
        known = merged.get(function.address, function)
        merged[function.address] = Function(
            function.address, function.size or known.size, function.name or known.name
        )
    return sorted(merged.values(), key=lambda function: function.address)


def _named_by_user(image: Image, addresses: Addresses) -> Iterator[Function]:
    """Yield the entries of the user's address files that may be functions of this file."""
    for entry in addresses.entries:
        place = entry.address
        if not place or entry.name.startswith(_GHIDRA_LABELS):
            continue
        if place.module and place.module.lower() != image.name.lower():
            continue
        address = image.base + place.value if place.relative else place.value
        yield Function(address, place.size or 0, entry.name)


def _function_at(functions: list[Function], section: ImageSection, address: int) -> Function | None:
    """Return the function that holds an address. One of unknown size counts if it is the nearest and has a name."""
    index = bisect_right(functions, address, key=lambda function: function.address)
    if index == 0 or functions[index - 1].address < section.address:
        return None
    function = functions[index - 1]
    if function.size:
        return function if address < function.address + function.size else None
    return function if function.name else None
