"""The seeds of a sweep's samples."""

import hashlib
import itertools
import re
from collections.abc import Iterable

from twinrun import numbers
from twinrun.errors import UsageError

MAX_SAMPLES = 100_000


def derive(master_seed: int, count: int) -> list[int]:
    """Return that many different seeds: the first four bytes of SHA-256("MASTER/0"), of "MASTER/1", and so on."""
    if not 1 <= count <= MAX_SAMPLES:
        raise UsageError(f"A sweep cannot have {count} seeds.", f"Ask for 1 to {MAX_SAMPLES:,}.")
    seeds: dict[int, None] = {}
    for index in itertools.count():
        seeds[int.from_bytes(hashlib.sha256(f"{master_seed}/{index}".encode()).digest()[:4])] = None
        if len(seeds) == count:
            break
    return list(seeds)


def seed_of(written: object) -> int:
    """Read one seed as a user wrote it."""
    try:
        seed = numbers.integer(written)
    except ValueError as error:
        raise UsageError(f"The seed {error}.", "Correct it and run again.") from None
    if not 0 <= seed < 1 << 64:
        raise UsageError(f"The seed {written} is negative or over 64 bits.", "Correct it and run again.")
    return seed


def parse(items: Iterable[int | str]) -> list[int]:
    """Read seeds as people list them: between commas, spaces or lines, with comments after `#`."""
    words = []
    for item in items:
        without_comments = re.sub(r"#.*", "", str(item))
        words += re.findall(r"[^\s,]+", without_comments)
    if not 1 <= len(words) <= MAX_SAMPLES:
        raise UsageError(f"The list has {len(words):,} seeds.", f"Give 1 to {MAX_SAMPLES:,}.")
    return [seed_of(word) for word in words]
