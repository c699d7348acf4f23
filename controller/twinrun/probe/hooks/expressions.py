"""Parses the little language of fields: `arg1`, `ret as i64`, `u32(ptr(this+0x134)+4)`."""

import re
from collections.abc import Callable, Iterator

from twinrun import numbers
from twinrun.runner.job import Expr

SIZES = {"bool": 1, "ptr": 0, "f32": 4, "f64": 8} | {
    f"{sign}{8 * size}": size for sign in "ui" for size in (1, 2, 4, 8)
}
"""Bytes in each type. A pointer's depend on the program."""
MAX_LENGTH = 200

_TOKEN = re.compile(r"[\w.:@?$]+|\S")
_REGISTER = re.compile(r"[er]([abcd]x|[sb]p|[sd]i)|r(8|9|1[0-5])|[xwsd]\d\d?|xmm\d\d?|sp|fp|lr")


def _tokens(text: str) -> Iterator[str]:
    """Split an expression. All that is inside `at(...)` is one token, since a place may hold any sign."""
    position = 0
    while found := _TOKEN.search(text, position):
        yield found[0]
        position = found.end()
        if found[0] == "at" and text[position:].lstrip().startswith("("):
            start = text.index("(", position) + 1
            position = _closing_bracket(text, start)
            yield from ("(", text[start:position].strip())


def _closing_bracket(text: str, start: int) -> int:
    """Return where the bracket that opens just before `start` closes, or else the end of the text."""
    depth = 1
    for position in range(start, len(text)):
        depth += {"(": 1, ")": -1}.get(text[position], 0)
        if depth == 0:
            return position
    return len(text)


class _Parser:
    """Parses by recursive descent. The next token is the last of `tokens`, and "" stands for the end."""

    def __init__(self, text: str, name: Callable[[str], Expr]) -> None:
        self.text, self.name = text, name
        self.tokens = ["", *reversed(list(_tokens(text)))]

    def take(self, *wanted: str) -> str | None:
        """Consume and return the next token, if it is one of these."""
        return self.tokens.pop() if self.tokens[-1] in wanted else None

    def fail(self, expected: str) -> ValueError:
        found = repr(self.tokens[-1]) if self.tokens[-1] else "the end"
        return ValueError(f"in {self.text!r}, expected {expected} but found {found}")

    def sum(self) -> Expr:
        left = self.product()
        while op := self.take("+", "-"):
            left = {"op": op, "left": left, "right": self.product()}
        return left

    def product(self) -> Expr:
        left = self.term()
        while self.take("*"):
            left = {"op": "*", "left": left, "right": self.term()}
        return left

    def term(self) -> Expr:
        if not re.match(r"[\w?@]", self.tokens[-1]):
            raise self.fail("argN, this, ret, caller, a register, a number, a name or TYPE(address)")
        word = self.tokens.pop()
        if not self.take("("):
            return self.single_word(word)
        call = self.call(word)
        if not self.take(")"):
            raise self.fail("')'")
        return call

    def call(self, function: str) -> Expr:
        """Parse what is between the brackets of `at()`, `is_random()` or `TYPE()`."""
        if function == "at":
            if not self.tokens[-1]:
                raise self.fail("a place")
            return self.name(self.tokens.pop())
        if function == "is_random":
            return {"op": function, "descriptor": self.sum()}
        if function not in SIZES:
            raise ValueError(f"{function!r} is not a type. The types are {', '.join(SIZES)}")
        return {
            "op": "load",
            "type": function,
            "size": SIZES[function],
            "signed": function.startswith("i"),
            "address": self.sum(),
        }

    def single_word(self, word: str) -> Expr:
        """Return what a word stands for: a keyword, an argument, a register, a number or else a name."""
        if word in ("this", "ret", "caller", "given", "loader_random"):
            return {"op": word}
        if found := re.fullmatch(r"arg([0-9]{1,2})", word):
            return {"op": "arg", "index": int(found[1])}
        if _REGISTER.fullmatch(word):
            return {"op": "register", "name": word}
        if word[0].isdigit():
            number = numbers.integer(word)
            if number >= 1 << 64:
                raise ValueError(f"{word} does not fit in 64 bits")
            return {"op": "number", "value": hex(number)}
        return self.name(word)


def parse(text: str, name: Callable[[str], Expr]) -> tuple[Expr, str]:
    """Return an expression and its type. `name` resolves each word that the language itself does not know."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"an expression may have at most {MAX_LENGTH} characters")
    parser = _Parser(text, name)
    expr = parser.sum()
    kind = expr.get("type") or (
        "ptr" if expr["op"] in ("this", "caller", "place", "loader_random") else "u32"
    )
    if parser.take("as"):
        kind = parser.take(*SIZES)
        if not kind:
            raise parser.fail(f"a type ({', '.join(SIZES)})")
    if parser.tokens[-1]:
        raise parser.fail("+, -, * or `as TYPE`")
    if any(_is_fixed_address(part) for part in parts(expr)):
        raise ValueError(f"in {text!r}, a fixed address must be rebased: write it as at(0x...)")
    return expr, kind


def states_type(text: str) -> bool:
    """Return whether an expression ends with `as TYPE`."""
    return list(_tokens(text))[-2:-1] == ["as"]


def _is_fixed_address(expr: Expr) -> bool:
    return expr["op"] == "load" and is_constant(expr["address"])


def is_constant(expr: Expr) -> bool:
    """Return whether an expression is made of numbers alone."""
    return all(part["op"] in ("number", "+", "-", "*") for part in parts(expr))


def fits(constant: Expr, size: int) -> bool:
    """Return whether the result of a sum of numbers fits in `size` bytes, with or without a sign."""
    return -(1 << 8 * size - 1) <= _result(constant) < 1 << 8 * size


def _result(constant: Expr) -> int:
    if constant["op"] == "number":
        return int(constant["value"], 16)
    left, right = _result(constant["left"]), _result(constant["right"])
    return {"+": left + right, "-": left - right, "*": left * right}[constant["op"]]


def parts(expr: Expr) -> Iterator[Expr]:
    """Yield an expression and all the expressions inside it."""
    yield expr
    for value in expr.values():
        if isinstance(value, dict):
            yield from parts(value)
