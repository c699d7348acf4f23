"""The draw ledger: what each generator object was seeded with, and where its words went."""
