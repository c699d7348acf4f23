"""What the commands do, as the Python API. One file for each."""
