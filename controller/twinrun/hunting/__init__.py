"""Finding what must be pinned: the sources of variation, and the search among their callers."""
