"""Where an executable file uses given constants."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from twinrun.binaries import x86
from twinrun.binaries.constants import SMALLEST, WELL_KNOWN
from twinrun.binaries.image import Function, Image, Section, read_image
from twinrun.binaries.search import matches
from twinrun.errors import UsageError
from twinrun.probe.addresses import Addresses


@dataclass(frozen=True)
class Hit:
    """`instruction` is None for a constant that is stored as data.

    `function` is `name+0xOFFSET`. Unless `inside`, its size is unknown: it is only the nearest name before.
    """

    constant: int
    meaning: str | None
    address: int
    place: str
    section: str
    instruction: str | None
    function: str | None
    inside: bool


def scan_file(file: Path, constants: Sequence[int] = (), addresses: Addresses | None = None) -> list[Hit]:
    """The uses of `constants`, or of the well-known generators' constants, in order of address."""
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
        Hit(
            constant,
            WELL_KNOWN.get(constant),
            address,
            f"{image.name}+{address - image.base:#x}",
            section.name,
            instruction,
            *(_enclosing(functions, section, address) if instruction else (None, False)),
        )
        for section in image.sections
        for address, constant, instruction in _uses(image, section, needles)
    ]
    return sorted(hits, key=lambda hit: (hit.address, hit.constant))


def _needles(image: Image, constants: Sequence[int]) -> dict[bytes, int]:
    """A 32-bit program handles a 64-bit constant in halves; the low one stands for it unless it is small."""
    needles = {}
    for constant in sorted(constants, reverse=True):
        stored = constant.to_bytes(8 if constant >> 32 else 4, "little")
        if image.architecture == "x86" and constant >> 32:
            stored = stored[:4] if constant % (1 << 32) >= SMALLEST else stored[4:]
        needles[stored] = constant
    return needles


def _uses(image: Image, section: Section, needles: dict[bytes, int]) -> Iterator[tuple[int, int, str | None]]:
    if not section.executable:
        for offset, needle in matches(section.data, needles, -section.address % 4, 4):
            yield section.address + offset, needles[needle], None
    elif image.architecture == "arm64":
        from twinrun.binaries import arm64

        yield from arm64.uses(image, section, needles)
    else:
        yield from x86.uses(image, section, needles)


def _functions(image: Image, addresses: Addresses) -> list[Function]:
    """One function for each start, in order. The user's name wins over the file's."""
    named = [
        Function(place.value + image.base * place.relative, place.size or 0, entry.name)
        for entry in addresses.entries
        if (place := entry.address)
        and (place.module or image.name).lower() == image.name.lower()
        and not entry.name.startswith(("LAB_", "DAT_", "caseD_", "switchD"))  # Ghidra's own labels.
    ]
    merged: dict[int, Function] = {}
    for function in (*image.functions, *named):
        known = merged.get(function.address, function)
        merged[function.address] = Function(
            function.address, function.size or known.size, function.name or known.name
        )
    return sorted(merged.values(), key=lambda function: function.address)


def _enclosing(functions: list[Function], section: Section, address: int) -> tuple[str | None, bool]:
    index = bisect_right(functions, address, key=lambda function: function.address)
    if not index or (function := functions[index - 1]).address < section.address:
        return None, False
    offset = address - function.address
    if offset >= function.size and (function.size or not function.name):
        return None, False
    return f"{function.name or hex(function.address)}+{offset:#x}", bool(function.size)
