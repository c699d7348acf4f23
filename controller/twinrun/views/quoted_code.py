"""Finds the code in one of twinrun's sentences, so that a report can show it as code.

A sentence puts a command, an option or a probe's key between backticks. It may also quote a user's text, such as
a file's name, and the backticks in that are only characters. So a span is code only if it stands apart from the
words around it, and starts as twinrun's own spans do.
"""

import re
from dataclasses import dataclass

_COMMANDS = "twinrun check dask hunt ledger match"
_PROBE_KEYS = """
    algorithm attach call control decode deep engine exit_code file fixed_addresses frames from generators hook hooks
    index inputs keys layouts lcg leave_out left limit noise object only output outputs pin protect quiet region resets
    run seed sha256 site state step stop sweep target template terminal tick timeout to tolerance trace until value
    wait_exit wait_file wait_hook wait_output watch when where within without words
"""
_OTHER_WORDS = "as loader_random personality perturbed"
FIRST_WORDS = frozenset(f"{_COMMANDS} {_PROBE_KEYS} {_OTHER_WORDS}".split())
"""The words with which code starts in the sentences that can reach a report. A test keeps this complete."""

_CODE = re.compile(
    rf"""
    (?<![^\s(])                                         # It follows a space, a bracket or nothing.
    `( (?:--[a-z]+ | {"|".join(sorted(FIRST_WORDS))}) \b [^`]* )`
    (?=[.,:;)]* (?:\s|$))                               # Only punctuation comes before the next word.
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class SentencePiece:
    text: str
    is_code: bool


def pieces(sentence: str) -> list[SentencePiece]:
    """Return the sentence's words and its code in their order. The code is without its backticks."""
    # Splitting puts the code at the odd places, and the words around it at the even ones.
    parts = _CODE.split(sentence)
    return [SentencePiece(part, is_code=place % 2 == 1) for place, part in enumerate(parts) if part]
