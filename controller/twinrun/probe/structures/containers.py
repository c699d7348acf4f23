"""Where each Visual C++ keeps the parts of its containers.

The core is the same in all of them: a vector's first, last and end; a list's head and count; a string's buffer,
length and capacity. They differ only in the pointer-sized slots before and after it.
"""

from typing import Literal

ContainerKind = Literal["vector", "list", "string"]
Compiler = Literal["2005", "2008", "2010", "2012"]

STRING_BUFFER = 16
_SLOTS: dict[Compiler, dict[ContainerKind, tuple[int, int]]] = {
    "2005": {"vector": (1, 0), "string": (1, 0), "list": (1, 0)},
    "2008": {"vector": (3, 0), "string": (1, 0), "list": (5, 0)},
    "2010": {"vector": (0, 1), "string": (0, 1), "list": (0, 1)},
    "2012": {"vector": (0, 0), "string": (0, 0), "list": (0, 0)},
}


def slots_before(compiler: Compiler, kind: ContainerKind) -> int:
    """Return how many pointer-sized slots come before a container's core."""
    return _SLOTS[compiler][kind][0]


def core_size(kind: ContainerKind, pointer: int) -> int:
    """Return the bytes in a container's core, in a program whose pointers have `pointer` bytes."""
    return {"vector": 3 * pointer, "list": 2 * pointer, "string": STRING_BUFFER + 2 * pointer}[kind]


def whole_size(compiler: Compiler, kind: ContainerKind, pointer: int) -> int:
    """Return the bytes in a container with the slots around its core, which is its `sizeof`."""
    return core_size(kind, pointer) + pointer * sum(_SLOTS[compiler][kind])
