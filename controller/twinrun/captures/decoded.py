"""The readable forms that a probe's `decode` commands made of a run's outputs. Reading them runs nothing."""

from pathlib import Path

import msgspec

from twinrun.captures.capture import Capture, damaged

DECODINGS = "decoded/index.json"
"""This lists a `Decoding` under the name of each output that a command was given."""


class Decoding(msgspec.Struct, frozen=True):
    """What came of giving one output to a command."""

    decoder: str
    """A digest of the command and of the files that it names."""
    failure: str | None
    """Why there is no decoded form, in words that follow "the decode command"."""
    file: str | None
    """The name in the capture of the decoded form, if there is one."""


def decoding_of(capture: Capture, output: str) -> Decoding | None:
    """Return what came of decoding an output, or None if the probe had no command for it."""
    if DECODINGS not in capture.run.files or output not in capture.outputs:
        return None
    try:
        decodings = msgspec.json.decode(capture.file(DECODINGS).read_bytes(), type=dict[str, Decoding])
    except msgspec.DecodeError:
        raise damaged(capture.folder, f"{DECODINGS} cannot be read") from None
    return decodings.get(output)


def readable_output(capture: Capture, output: str) -> Path:
    """Return the decoded form of an output if the capture has one, and otherwise the output itself."""
    decoding = decoding_of(capture, output)
    if decoding is None or decoding.file is None:
        return capture.output(output)
    return capture.file(decoding.file)
