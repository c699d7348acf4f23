"""Starts a runner beside the controller, with its home as the only argument."""

import sys
from pathlib import Path

from twinrun.runner.main import main

sys.exit(main(Path(sys.argv[1]), over_ssh=False))
