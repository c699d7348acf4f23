"""Executes jobs on the machine where the program runs. Imports nothing else of twinrun."""
