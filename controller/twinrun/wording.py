"""How values are put in words, alike in the terminal and in reports."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import PureWindowsPath

ABSENT = "(absent)"
_LONGEST = 64
_LARGEST_DECIMAL = 0xFFFF
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plain(text: object) -> str:
    """Escape whatever a terminal would obey or XML would refuse, in text from a program or a guest."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def percent(chance: float) -> str:
    """Return a chance in whole percent, or with two digits where it is small."""
    return f"{chance:.0%}" if chance >= 0.1 else f"{100 * chance:.2g}%"


def in_hexadecimal(values: Iterable[object]) -> bool:
    """Return whether these values of one field are all to be shown in hexadecimal, rather than all in decimal.

    Large numbers are seeds and hashes, which people compare in hexadecimal. A field with a negative value is neither.
    """
    numbers = []
    for value in values:
        items = value if isinstance(value, list) else [value]
        numbers += [item for item in items if isinstance(item, int)]
    return bool(numbers) and min(numbers) >= 0 and max(numbers) > _LARGEST_DECIMAL


def short(value: object, longest: int = _LONGEST, *, hexadecimal: bool | None = None) -> str:
    """Return a value as one line of at most `longest` characters.

    Where several values of a field are shown, pass what `in_hexadecimal` says of them all.
    """
    if isinstance(value, list):
        value = value[:longest]
    if hexadecimal is None:
        hexadecimal = in_hexadecimal([value])
    if isinstance(value, bool | float):
        return json.dumps(value)
    if isinstance(value, int):
        return f"{value:#010x}" if hexadecimal else str(value)
    if isinstance(value, list):
        text = f"[{', '.join(short(item, hexadecimal=hexadecimal) for item in value)}]"
    else:
        text = value.hex() if isinstance(value, bytes) else str(value)
    text = text.replace("\n", "\\n")
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


class FieldSpeller:
    """Spells the fields of events that are shown together, so that each field keeps to one base."""

    def __init__(self, events: Iterable[tuple[str, Mapping[str, object]]]) -> None:
        """Take each event as its hook's name and its fields."""
        values: dict[tuple[str, str], list[object]] = {}
        for hook, fields in events:
            for name, value in fields.items():
                values.setdefault((hook, name), []).append(value)
        self._hexadecimal = {field: in_hexadecimal(seen) for field, seen in values.items()}

    def spell(self, hook: str, name: str, value: object) -> str:
        return short(value, hexadecimal=self._hexadecimal.get((hook, name)))


def first_few(names: Iterable[str], most: int = 10) -> str:
    """Return the first few names with commas between, and say how many more there are."""
    names = list(names)
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def capture_name(folder: str) -> str:
    """Return a capture's name from its path, whether Linux or Windows wrote that path."""
    return PureWindowsPath(folder).name


def count(number: int, noun: str) -> str:
    """Return the number with its noun, as in "1 run" and "1,200 runs"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def in_function(address: str, function: str | None) -> str:
    """Return an address with the name of its function, as in "0x00401234 in Dice::roll", if that is known."""
    return f"{address} in {function}" if function else address


def at_tick(tick: int | None) -> str:
    """Return the words that follow an event to give its tick. There are none if no hook is the tick."""
    if tick is None:
        return ""
    return " before the first tick" if tick < 0 else f" at tick {tick}"
