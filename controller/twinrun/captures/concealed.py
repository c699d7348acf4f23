"""Keeps a withheld value from being guessed by way of a digest.

Anyone who has a plain digest of a run's settings can try passwords against it. So a run with a withheld value
publishes only digests that are keyed by a secret of its store, and keeps the rest in its `private/` folder.
"""

import hashlib
import hmac
import json
import os
import shutil
from pathlib import Path
from typing import Any

from twinrun.runner import disk
from twinrun.runner.job import PRIVATE

MARK = 8
"""How many digits of a digest a capture's name has."""
_KEY_FOLDER = ".private/key"
"""The dot keeps it out of a shell's `captures/*`, which users pass to commands as a list of captures."""
DIGESTS = f"{PRIVATE}/digests.json"


class StoreKey:
    """The secret of one store. Git ignores it, and the controllers that share the store share it."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    @classmethod
    def find(cls, store: Path) -> "StoreKey | None":
        """Return the store's key, or None if it has none yet."""
        try:
            return cls((store / _KEY_FOLDER / "secret").read_bytes())
        except OSError:
            return None

    @classmethod
    def find_or_make(cls, store: Path) -> "StoreKey":
        """Return the store's key, after making it if there is none."""
        folder = store / _KEY_FOLDER
        if not folder.exists():
            # A folder cannot be renamed onto a full one, so of two controllers' keys the first stays.
            draft = folder.with_name(f"draft-{os.urandom(4).hex()}")
            draft.mkdir(parents=True)
            try:
                (draft / ".gitignore").write_text("*\n")
                (draft / "secret").write_bytes(os.urandom(32))
                disk.patiently(lambda: folder.exists() or draft.rename(folder))
            except OSError:
                if not folder.exists():
                    raise
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return cls((folder / "secret").read_bytes())

    def conceal(self, digest: str) -> str:
        """Return the keyed digest. Its mark follows from the plain mark alone, so old captures are found by name."""
        return self._keyed(digest[:MARK])[:MARK] + self._keyed(digest)[MARK:]

    def _keyed(self, text: str) -> str:
        return hmac.new(self._secret, text.encode(), "sha256").hexdigest()


def set_digests_aside(manifest: Any, folder: Path, key: StoreKey) -> dict[str, Any]:
    """Return the manifest to publish, after writing its guessable digests into the private folder.

    Those are the digest of what was asked for, and those of private files, such as an error that quotes a password.
    """
    files = manifest["run"]["files"]
    private = {name: digest for name, digest in files.items() if name.startswith(f"{PRIVATE}/")}
    aside = {"nonce": os.urandom(16).hex(), "setup": manifest["setup"], "files": private}
    content = json.dumps(aside).encode()
    (folder / PRIVATE).mkdir(exist_ok=True)
    (folder / DIGESTS).write_bytes(content)
    public = {name: digest for name, digest in files.items() if name not in private}
    public[DIGESTS] = {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}
    return {**manifest, "setup": key.conceal(manifest["setup"]), "run": {**manifest["run"], "files": public}}


def with_digests_back(manifest: Any, folder: Path) -> Any:
    """Return the manifest with the digests that were set aside, if the capture has them whole."""
    files = manifest["run"]["files"]
    if DIGESTS not in files:
        return manifest
    try:
        content = (folder / DIGESTS).read_bytes()
    except OSError:
        return manifest
    if hashlib.sha256(content).hexdigest() != files[DIGESTS]["sha256"]:
        return manifest
    aside = json.loads(content)
    return {**manifest, "setup": aside["setup"], "run": {**manifest["run"], "files": files | aside["files"]}}
