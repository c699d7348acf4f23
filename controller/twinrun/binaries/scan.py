"""Finds where an executable file uses given constants, holds given bytes, or refers to given addresses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from twinrun import numbers
from twinrun.binaries import arm64, x86
from twinrun.binaries.constants import SMALLEST, WELL_KNOWN, byte_pattern
from twinrun.binaries.functions import FileFunctions, linked_address
from twinrun.binaries.image import Image, ImageSection, read_image
from twinrun.binaries.imports import read_imports, uses_of_import
from twinrun.binaries.references import References
from twinrun.binaries.search import Access, Needles, Reference, Use, matches
from twinrun.errors import UsageError, suggest
from twinrun.probe.places.addresses import Address, Addresses
from twinrun.runner.functions.table import ImportSlot
from twinrun.symbol_spelling import as_in_source

MAX_MATCHES = 1_000
"""Bytes or a text that occur more often than this are refused, because each place is looked into."""
_LONGEST_STRING = 1024
_PRINTABLE_END = re.compile(rb"[\t\n\r\x1b\x20-\x7e]*\Z")


@dataclass(frozen=True)
class Hit:
    """One place that a scan has found."""

    constant: int | None
    """The constant that is used here, or None if something else was looked for."""
    meaning: str | None
    """What the constant is well known for, if anything."""
    address: int
    place: str
    """The address as a probe writes it: `module+0xRVA`."""
    section: str
    instruction: str | None
    """The code here, or None if this is data."""
    function: str | None
    """The address as `name+0xOFFSET`, if a function is known around it or before it."""
    inside: bool
    """Whether that function surely holds the hit, and surely starts where it is said to."""
    function_start: int | None = None
    sought: str = ""
    """What was looked for, as text."""
    access: Access | None = None
    """For a reference, what it does with its `target`."""
    target: int | None = None
    references: tuple["Hit", ...] = ()
    """For data, what refers to it."""


def scan_file(
    file: Path,
    constants: Sequence[int] = (),
    addresses: Addresses | None = None,
    *,
    byte_strings: Sequence[str] = (),
    texts: Sequence[str] = (),
    references: Sequence[int | str] = (),
) -> list[Hit]:
    """Return the places that have what is asked for, in order of address.

    `byte_strings` are hexadecimal, such as "00 08 ?? dc". `references` are addresses or names, to find what refers to
    them. If nothing is asked for, the constants are those of well-known generators.
    """
    for constant in constants:
        if not SMALLEST <= constant < 1 << 64:
            raise UsageError(
                f"{constant:#x} cannot be scanned for.",
                f"Give a constant from {SMALLEST:#x} up, of at most 64 bits.",
            )
    scanner = Scanner(file, addresses)
    hits = []
    if constants or not (byte_strings or texts or references):
        hits += scanner.uses_of(constants or list(WELL_KNOWN))
    for digits in byte_strings:
        hits += scanner.find_bytes(digits)
    for text in texts:
        hits += scanner.find_text(text)
    for place in references:
        hits += scanner.references_to(place)
    return sorted(hits, key=lambda hit: (hit.address, hit.constant or 0))


class Scanner:
    """One file, read once for any number of searches."""

    def __init__(self, file: Path | str, addresses: Addresses | None = None) -> None:
        self._file = Path(file)
        self._image = read_image(self._file)
        self._addresses = addresses or Addresses()
        self._references = References(self._image)
        self._functions = FileFunctions(self._image, self._references, self._addresses)

    def uses_of(self, constants: Sequence[int]) -> list[Hit]:
        needles = _needles(self._image, constants)
        hits = []
        for section in self._image.sections:
            for use in _uses(self._image, section, needles):
                hit = self._hit(use.address, use.instruction, hex(use.constant))
                hits.append(replace(hit, constant=use.constant, meaning=WELL_KNOWN.get(use.constant)))
        if sum(hit.instruction is None for hit in hits) > MAX_MATCHES:
            return hits
        return [self._with_references(hit, hit.address) for hit in hits]

    def find_bytes(self, digits: str) -> list[Hit]:
        """Return the places that have these bytes, in code or in data."""
        hits = []
        for section, address in self._matches(byte_pattern(digits), digits):
            if section.executable:
                hits.append(self._hit_in_code(section, address, digits))
            else:
                hits.append(self._with_references(self._hit(address, None, digits), address))
        return hits

    def find_text(self, text: str) -> list[Hit]:
        """Return the places that have a text in UTF-8 or UTF-16, with what refers to the string that it is part of."""
        if len(text) < 2:
            raise UsageError(f"{text!r} would be found everywhere.", "Give at least two characters.")
        hits = []
        for encoding, width in (("utf-8", 1), ("utf-16-le", 2)):
            pattern = re.compile(re.escape(text.encode(encoding, "replace")))
            for section, address in self._matches(pattern, text):
                hit = self._hit(address, None, f'"{text}"')
                # A linker lets a string share the end of a longer one, so code may refer to either start.
                starts = {address, _start_of_string(section, address, width)}
                hits.append(self._with_references(hit, *starts))
        return hits

    def references_to(self, place: int | str) -> list[Hit]:
        """Return the code and the pointers that refer to an address, a name, or `module+0xRVA`.

        A name may also be that of a library's function which the file imports.
        """
        if isinstance(place, str) and place not in self._addresses and place in self._imports:
            slots = self._imports[place]
            uses = {
                use
                for slot in slots
                for use in uses_of_import(self._image, self._references, self._functions, slot)
            }
            return [replace(self._hit_of(use), sought=place) for use in sorted(uses)]
        return list(map(self._hit_of, self._references.to(self._address_of(place))))

    def references_in(self, function_start: int) -> list[Hit]:
        """Return the references that a function makes."""
        return list(map(self._hit_of, self._references.within(self._functions.extent(function_start))))

    @cached_property
    def _imports(self) -> dict[str, list[ImportSlot]]:
        by_name: dict[str, list[ImportSlot]] = {}
        for slot in read_imports(self._file):
            # A trace names a function as its source does.
            for name in dict.fromkeys((slot.name, as_in_source(slot.name))):
                by_name.setdefault(name, []).append(slot)
        return by_name

    def _address_of(self, place: int | str) -> int:
        image = self._image
        symbols = {function.name: function.address for function in image.functions if function.name}
        address: int | None
        if isinstance(place, int):
            address = place
        elif place in self._addresses:
            address = linked_address(image, self._addresses[place])
        elif place in symbols:
            address = symbols[place]
        elif in_module := re.fullmatch(r"(.+)\+0x([0-9a-fA-F]+)", place):
            address = linked_address(image, Address(int(in_module[2], 16), True, in_module[1]))
        elif (address := numbers.address(place)) is None:
            raise UsageError(
                f"{place!r} is neither an address nor a name that is known in {image.name}.",
                suggest(place, [*self._addresses, *symbols, *self._imports], "Write it as 0x00401000."),
            )
        if address is None or not image.base <= address < image.base + (1 << 32):
            raise UsageError(
                f"{hex(place) if isinstance(place, int) else place} is not in {image.name}, "
                f"which begins at {image.base:#x}.",
                f"Give an address as the disassembler shows it, or {image.name}+0xRVA.",
            )
        return address

    def _matches(self, pattern: re.Pattern[bytes], sought: str) -> list[tuple[ImageSection, int]]:
        every = (
            (section, section.address + match.start())
            for section in self._image.sections
            for match in pattern.finditer(section.data)
        )
        found = list(islice(every, MAX_MATCHES + 1))
        if len(found) > MAX_MATCHES:
            raise UsageError(
                f"{sought!r} occurs more than {MAX_MATCHES:,} times in {self._image.name}.",
                "Give more of it.",
            )
        return found

    def _hit_in_code(self, section: ImageSection, address: int, sought: str) -> Hit:
        """Describe bytes in a section of code by the instruction that they begin in. They may be a table all the same."""
        if self._image.architecture == "arm64":
            start = address // 4 * 4
            text = arm64.disassembled(int.from_bytes(self._image.read(start, 4), "little"), start)
        else:
            (found,) = x86.X86Decoder(self._image, section).covering([address - section.address])
            start, text = (found.address, f"{found.mnemonic} {found.op_str}") if found else (address, "")
        hit = self._hit(address, text or None, sought, instruction_start=start)
        return hit if hit.inside else replace(hit, references=tuple(self.references_to(address)))

    def _with_references(self, hit: Hit, *targets: int) -> Hit:
        if hit.instruction:
            return hit
        found = sorted(reference for target in targets for reference in self._references.to(target))
        return replace(hit, references=tuple(map(self._hit_of, found)))

    def _hit_of(self, reference: Reference) -> Hit:
        hit = self._hit(reference.address, reference.instruction, f"{reference.target:#010x}")
        return replace(hit, access=reference.access, target=reference.target)

    def _hit(self, address: int, instruction: str | None, sought: str, instruction_start: int = 0) -> Hit:
        function = self._functions.around(instruction_start or address) if instruction else None
        section = self._image.section_at(address)
        return Hit(
            constant=None,
            meaning=None,
            address=address,
            place=f"{self._image.name}+{address - self._image.base:#x}",
            section=section.name if section else "",
            instruction=instruction,
            function=f"{function.name or hex(function.start)}{address - function.start:+#x}"
            if function
            else None,
            inside=function is not None and function.is_sure,
            function_start=function.start if function else None,
            sought=sought,
        )


def _start_of_string(section: ImageSection, address: int, width: int) -> int:
    """Return where the printable characters before an address begin. Each has `width` bytes."""
    offset = address - section.address
    characters = min(offset // width, _LONGEST_STRING)
    before = _PRINTABLE_END.search(bytes(section.data[offset - characters * width : offset : width]))
    assert before
    return address - len(before[0]) * width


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
        yield from arm64.uses(image, section, needles)
    else:
        yield from x86.uses(image, section, needles)
