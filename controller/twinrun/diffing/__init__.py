"""Answers `twinrun diff`, by putting together the comparisons of files, events and walks."""
