"""Answers `match`: runs the user's engine on samples of the original, and finds where it departs from them."""
