"""A page as real Chromium lays it out."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.programs import needs

_QUIET = "--disable-gpu --disable-quic --no-first-run --disable-sync"
_QUIET += " --disable-background-networking --disable-component-update"
_FRAME = """<!doctype html><body><iframe src="{page}" style="width:{width}px;height:600px;border:0"
onload="const page = this.contentDocument, view = this.contentWindow;
document.body.textContent = 'RESULT' + JSON.stringify({expression}) + 'END'"></iframe>"""


def chromium(*arguments, dark=False):
    needs("chromium", "chromium")
    flags = [*_QUIET.split(), f"--blink-settings=preferredColorScheme={int(not dark)}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [shutil.which("chromium"), "--headless", *flags, f"--user-data-dir={profile}", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def evaluate(page, expression, *, width=1200, dark=False):
    """JavaScript over `page` (the document) and `view` (its window). The page itself allows no script."""
    page = Path(page).absolute()
    frame = page.with_name("frame.html")
    frame.write_text(_FRAME.format(page=page.as_uri(), width=width, expression=html.escape(expression)))
    dom = chromium("--allow-file-access-from-files", "--dump-dom", frame.as_uri(), dark=dark)
    return json.loads(html.unescape(re.search("<body>RESULT(.*)END", dom, re.S)[1]))
