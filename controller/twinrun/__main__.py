"""Runs the command line as `python -m twinrun`."""

from twinrun.cli.main import main

main()
