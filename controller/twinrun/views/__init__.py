"""How results are presented.

A module named after a command turns its result into the sections of `section.py`. `terminal.py` prints those, and
`report.py` gathers them for `html.py`, `markdown.py` and `junit.py`. `finding_view.py` says how to add a question.
"""
