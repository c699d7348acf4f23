"""Times every command and its API call: `uv run scripts/benchmarks/commands.py [--full] [NAME...]`."""

import sys
from contextlib import chdir
from importlib import import_module

from timing import own_home

TABLES = ("command_scales", "command_inputs", "command_others", "command_features")

if __name__ == "__main__":
    for name in [word for word in sys.argv[1:] if word != "--full"] or TABLES:
        with own_home() as home, chdir(home):
            print(import_module(name).table(), end="\n\n", flush=True)
