"""Files that must outlast a guest that is switched off."""

import json
import os
from pathlib import Path


def write_json(path: Path, value: object, draft: Path) -> None:
    """The file has its old content or its new, never a part. `draft` is a free name on the same disk."""
    with draft.open("w") as file:
        json.dump(value, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
