"""Does a native program do the same thing in two fresh processes? docs/api.md describes the API."""

import lazy_loader

__version__ = "0.3.0"

# The names are in __init__.pyi. Each is imported when first used, so a command pays only for its own libraries.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
