"""The little language in which a probe says how a generator's state advances: `x ^= x << 13; x ^= x >> 17`.

A step is data, and a capture carries it. Python's parser reads the text, but nothing is compiled or executed: each part
of the tree is checked against a short list and becomes one of the functions below. There are no loops, so a step ends.

All arithmetic is on unsigned 64-bit numbers. The same functions work on plain integers and on NumPy's `uint64` arrays.
"""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

from twinrun.algorithms.protocol import Step, Words
from twinrun.errors import suggest

MAX_LENGTH = 1000
MAX_PARTS = 300
"""How many numbers, names and operators a step may have."""
_LOW_64 = (1 << 64) - 1
_C_SUFFIX = re.compile(r"\b(0[xX][0-9a-fA-F]+|[0-9]+)[uUlL]{1,3}\b")

_Evaluator = Callable[[list[Any]], Any]
"""Computes an expression from the values of the variables."""

# An operator is a function of its operands' evaluators. Only those that can overflow cut their result to 64 bits.
_OPERATORS: dict[type[ast.operator], Callable[[_Evaluator, _Evaluator], _Evaluator]] = {
    ast.Add: lambda left, right: lambda values: (left(values) + right(values)) & _LOW_64,
    ast.Sub: lambda left, right: lambda values: (left(values) - right(values)) & _LOW_64,
    ast.Mult: lambda left, right: lambda values: (left(values) * right(values)) & _LOW_64,
    ast.Div: lambda left, right: lambda values: left(values) // right(values),
    ast.Mod: lambda left, right: lambda values: left(values) % right(values),
    ast.BitAnd: lambda left, right: lambda values: left(values) & right(values),
    ast.BitOr: lambda left, right: lambda values: left(values) | right(values),
    ast.BitXor: lambda left, right: lambda values: left(values) ^ right(values),
    ast.LShift: lambda left, right: lambda values: (left(values) << (right(values) & 63)) & _LOW_64,
    ast.RShift: lambda left, right: lambda values: left(values) >> (right(values) & 63),
}
_WIDTHS = (8, 16, 32, 64)
_CASTS = {f"u{bits}": bits for bits in _WIDTHS}
_ROTATIONS = {f"rot{side}{bits}": (side, bits) for side in "lr" for bits in _WIDTHS}
_FUNCTIONS = [*_CASTS, *_ROTATIONS]


def parse_step(text: str, state: Mapping[str, int]) -> Step:
    """Return the step that the text describes, or raise `ValueError`. `state` has the bits of each word, by name."""
    variables = {name: number for number, name in enumerate(state)}
    assignments: list[tuple[int, _Evaluator, int]] = []
    for name, expression in _assignments(text):
        evaluator = _evaluator(expression, variables)
        number = variables.setdefault(name, len(variables))
        assignments.append((number, evaluator, (1 << state.get(name, 64)) - 1))
    if all(number >= len(state) for number, _, _ in assignments):
        raise ValueError(f"it changes no word of the state: assign to {' or '.join(state)}")
    size, temporaries = len(state), [0] * (len(variables) - len(state))

    def step(words: Words) -> Words:
        values = [*words, *temporaries]
        for number, evaluator, mask in assignments:
            values[number] = evaluator(values) & mask
        return tuple(values[:size])

    return step


def _assignments(text: str) -> list[tuple[str, ast.expr]]:
    """Return the name and the value of each assignment, with `x ^= y` spelled out as `x = x ^ y`."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a step may have at most {MAX_LENGTH:,} characters")
    found: list[tuple[str, ast.expr]] = []
    parts = 0
    for line in re.split(r"[;\n]", _C_SUFFIX.sub(r"\1", re.sub(r"#.*", "", text))):
        if not (line := line.strip()):
            continue
        try:
            statements = ast.parse(line).body
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            raise ValueError(
                f"cannot read {line!r}: write an assignment such as `x = x * 5 + 0x1f`"
            ) from None
        match statements:
            case [ast.Assign(targets=[ast.Name(id=name)], value=value)]:
                found.append((name, value))
            case [ast.AugAssign(target=ast.Name(id=name), op=operator, value=value)]:
                found.append((name, ast.BinOp(ast.Name(name), operator, value)))
            case _:
                raise ValueError(f"{line!r} is not an assignment to one name, such as `x ^= x << 13`")
        parts += sum(isinstance(part, ast.expr) for part in ast.walk(found[-1][1]))
        if parts > MAX_PARTS:
            raise ValueError(f"a step may have at most {MAX_PARTS} numbers, names and operators")
    return found


def _evaluator(node: ast.expr, variables: Mapping[str, int]) -> _Evaluator:
    """Return the function that computes an expression. `variables` numbers the names that have a value so far."""
    match node:
        case ast.Constant(value=number) if type(number) is int:
            if number > _LOW_64:
                raise ValueError(f"{number:#x} does not fit in 64 bits")
            return _constant(number)
        case ast.Name(id=name):
            if name not in variables:
                raise ValueError(f"{name!r} has no value yet. {suggest(name, list(variables))}")
            index = variables[name]
            return lambda values: values[index]
        case ast.UnaryOp(op=ast.Invert(), operand=operand):
            return _OPERATORS[ast.BitXor](_evaluator(operand, variables), _constant(_LOW_64))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _OPERATORS[ast.Sub](_constant(0), _evaluator(operand, variables))
        case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
            if isinstance(operator, ast.Div | ast.Mod) and not (
                isinstance(right, ast.Constant) and right.value
            ):
                raise ValueError(f"in {ast.unparse(node)!r}, the divisor must be a number other than 0")
            return _OPERATORS[type(operator)](_evaluator(left, variables), _evaluator(right, variables))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            return _call(name, [_evaluator(argument, variables) for argument in arguments])
    raise ValueError(
        f"{ast.unparse(node)!r} cannot be part of a step: it may use whole numbers, names, + - * / % & | ^ ~ << >>, "
        "and functions such as u32 and rotl32"
    )


def _constant(number: int) -> _Evaluator:
    return lambda values: number


def _call(name: str, arguments: list[_Evaluator]) -> _Evaluator:
    if name not in _FUNCTIONS:
        raise ValueError(f"there is no function {name!r}. {suggest(name, _FUNCTIONS)}")
    if name in _CASTS:
        if len(arguments) != 1:
            raise ValueError(f"write {name}(value)")
        return _OPERATORS[ast.BitAnd](arguments[0], _constant((1 << _CASTS[name]) - 1))
    if len(arguments) != 2:
        raise ValueError(f"write {name}(value, bits)")
    side, bits = _ROTATIONS[name]
    value, amount = arguments
    mask = (1 << bits) - 1

    def rotate(values: list[Any]) -> Any:
        word, forward = value(values) & mask, amount(values) % bits
        back = (bits - forward) % bits
        if side == "l":
            return (word << forward | word >> back) & mask
        return (word >> forward | word << back) & mask

    return rotate
