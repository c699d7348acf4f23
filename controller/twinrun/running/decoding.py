"""Runs a probe's `decode` commands, on this machine, on outputs as they are collected."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from twinrun.captures.capture import member
from twinrun.captures.decoded import DECODINGS, Decoding
from twinrun.captures.left_out import is_named_by
from twinrun.formats.room import MAX_BYTES
from twinrun.probe.load import Probe
from twinrun.probe.outputs import FILE_PLACEHOLDER, DecodeSpec
from twinrun.probe.plan import WorkloadRole, digest_of
from twinrun.probe.withheld import Withheld
from twinrun.runner import digests
from twinrun.runner.record import RunRecord
from twinrun.running.process_tree import end_with_children
from twinrun.yamlfile import Key

_LOOK_EVERY = 0.1
_LAST_WORDS = 200


@dataclass(frozen=True)
class Decoder:
    """One command of a probe, ready to be run."""

    spec: DecodeSpec
    program: str
    folder: Path
    """The folder of the file that names the command, in which it runs."""
    digest: str
    withheld: Withheld

    def decode(self, output: Path, decoded: Path) -> str | None:
        """Write the decoded form of a file. If that fails, return why, in words that follow "the decode command"."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            # The command gets a copy, so that it cannot change the output.
            copy, printed, errors = (
                Path(scratch, "in", output.name),
                Path(scratch, "out"),
                Path(scratch, "err"),
            )
            copy.parent.mkdir()
            shutil.copyfile(output, copy)
            failure = self._run(copy, printed, errors)
            if not failure:
                decoded.write_bytes(_without_folder(printed.read_bytes(), copy.parent))
                return None
            with errors.open("rb") as stream:
                stream.seek(max(errors.stat().st_size - 8 * _LAST_WORDS, 0))
                complaint = stream.read().decode(errors="replace").replace(str(copy), output.name)
        last_line = self.withheld.from_prose(complaint).strip().rpartition("\n")[2][-_LAST_WORDS:]
        return f"{failure}: {last_line.rstrip('.')}" if last_line else failure

    def _run(self, file: Path, printed: Path, errors: Path) -> str | None:
        arguments = [word.replace(FILE_PLACEHOLDER, str(file)) for word in self.spec.command[1:]]
        with file.open("rb") as stdin, printed.open("wb") as stdout, errors.open("wb") as stderr:
            try:
                process = subprocess.Popen(
                    [self.program, *arguments],
                    cwd=self.folder,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            except OSError as error:
                return f"could not be started ({error.strerror})"
        deadline = time.monotonic() + self.spec.timeout
        try:
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_LOOK_EVERY)
                if printed.stat().st_size + errors.stat().st_size > MAX_BYTES:
                    return f"printed over {MAX_BYTES >> 20} MiB"
                if process.returncode is not None:
                    break
                if time.monotonic() > deadline:
                    return f"did not end within {self.spec.timeout:g} s"
        finally:
            if process.returncode is None:
                end_with_children(process)
                process.wait()
        if process.returncode:
            return f"exited with {process.returncode}"
        return None if printed.stat().st_size else "printed nothing"


def _without_folder(printed: bytes, folder: Path) -> bytes:
    """Take the copy's folder out of what a command printed. It is new each time, and would pass for a difference."""
    prefix = f"{folder}{os.sep}"
    for spelling in (os.fsencode(prefix), json.dumps(prefix)[1:-1].encode()):
        printed = printed.replace(spelling, b"")
    return printed


class Decoders:
    """The `decode` commands of one workload. A command whose program is missing is refused at once."""

    def __init__(self, probe: Probe, role: WorkloadRole = "main") -> None:
        workload, key = (probe.spec.control, ("control",)) if role == "control" else (probe.spec, ())
        assert workload
        self._listed = [
            _decoder(probe, spec, (*key, "decode", number)) for number, spec in enumerate(workload.decode)
        ]

    def of(self, output: str) -> Decoder | None:
        """Return the first command that is about an output."""
        return next((found for found in self._listed if is_named_by(output, found.spec.file)), None)

    def with_decoded_outputs(self, folder: Path, record: RunRecord) -> RunRecord:
        """Decode the outputs of an unfinished capture, and return its record with the new files."""
        decodings: dict[str, Decoding] = {}
        for output in record.outputs:
            if decoder := self.of(output):
                name = f"decoded/{len(decodings) + 1}"
                member(folder, name).parent.mkdir(exist_ok=True)
                failure = decoder.decode(member(folder, f"outputs/{output}"), member(folder, name))
                decodings[output] = Decoding(decoder.digest, failure, None if failure else name)
        if not decodings:
            return record
        member(folder, DECODINGS).write_bytes(msgspec.json.encode(decodings))
        names = [DECODINGS, *(found.file for found in decodings.values() if found.file)]
        return replace(
            record, files=record.files | {name: digests.digest(member(folder, name)) for name in names}
        )


def _decoder(probe: Probe, spec: DecodeSpec, key: Key) -> Decoder:
    folder, first = probe.file(key, ".").absolute(), spec.command[0]
    program = shutil.which(str(folder / first) if "/" in first or "\\" in first else first)
    if not program:
        raise probe.error(
            key,
            f"there is no program {first} on this machine to decode with.",
            "Name one on the PATH, or an executable file by its path from the probe, such as ./decode.py.",
        )
    files = []
    for word in spec.command:
        with contextlib.suppress(OSError):  # Most words name no file.
            if (folder / word).is_file():
                files.append(digests.current(folder / word))
    digest = digest_of([list(map(probe.withheld.from_prose, spec.command)), files])
    return Decoder(spec, str(Path(program).absolute()), folder, digest, probe.withheld)
