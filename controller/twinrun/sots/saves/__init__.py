"""Reads the saves of Sword of the Stars.

An inflated save is a sequence of *items*. Each begins with a *head*, which is a 32-bit length and a name of that many
characters. A *leaf* then has a value, with neither a type nor a size. A *frame* instead has more items, between two
markers. Every item is padded to a multiple of four bytes.
"""
