"""Matches the paths of leaves, as `twinrun diff` prints them, against a path that the user wrote."""

import re


def leaf_pattern(path: str) -> re.Pattern[str]:
    """Return an expression that matches the leaves at or under a path, in which steps are as `read_leaves` takes them."""
    if not path.startswith("/") or not path.strip("/"):
        raise ValueError(f"{path!r} is not the path of a leaf or a frame")
    steps = []
    for step in path.rstrip("/").split("/")[1:]:
        name, bracket, rest = step.partition("[")
        written = re.escape(bracket + rest).replace(r"\*", r"[^\]]*")
        steps.append("/" + ("[^/]*" if name == "*" else re.escape(name)) + written + r"(\[[^/]*)?")
    return re.compile("".join(steps) + "(/|$)")
