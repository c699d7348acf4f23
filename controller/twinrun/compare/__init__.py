"""Where two files, or two captures, differ."""
