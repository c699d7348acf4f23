"""Both ends of a relay. The desktop side echoes, then leaves a note of how its input and output ended."""

import ctypes
import os
import sys
import time
from pathlib import Path

from twinrun.runner.windows import session

mode = sys.argv[1]
if not session.is_relayed():
    sys.exit(session.relay([sys.executable, __file__, mode], f"home-{mode}"))
if mode == "broken":
    sys.exit("cannot start")

reader, writer = session.connect()
while chunk := reader.read1():
    writer.write(chunk)
    writer.flush()
note = f"console={ctypes.windll.kernel32.GetConsoleOutputCP() != 0} key={session.PIPE_VARIABLE in os.environ}"
try:
    while mode == "dropped":
        writer.write(b"anyone there?")
        writer.flush()
        time.sleep(0.1)
except OSError:
    note = "finished alone"
Path(f"{mode}.note").write_text(note)
os._exit(5)
