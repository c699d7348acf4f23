"""Explains a difference between two outputs by their decoded forms. Whether they differ is not decided here."""

from dataclasses import replace
from pathlib import Path

from twinrun.captures.capture import Capture
from twinrun.captures.decoded import decoding_of, readable_output
from twinrun.compare.files import FileDiff, compare_files


def explained(by_bytes: FileDiff, a: Path, b: Path) -> FileDiff:
    """Put the differences of the decoded files `a` and `b` in place of those of the bytes, if both have some."""
    if not by_bytes.differences:
        return by_bytes
    decoded = compare_files(a, b)
    if decoded.differences:
        return decoded
    return with_note(
        by_bytes, "The decoded forms are equal, so the difference is in what the command leaves out."
    )


def explained_by_captures(by_bytes: FileDiff, a: Capture, b: Capture, output: str) -> FileDiff:
    """Explain how an output of two runs differs by its decoded forms, if one command has made both."""
    ours, theirs = decoding_of(a, output), decoding_of(b, output)
    if not by_bytes.differences or not (ours or theirs):
        return by_bytes
    if not (ours and theirs) or ours.decoder != theirs.decoder:
        return with_note(
            by_bytes, f"{output} is not decoded, because the runs did not have the same decode command."
        )
    if failure := ours.failure or theirs.failure:
        return with_note(by_bytes, f"{output} is not decoded, because the decode command {failure}.")
    return explained(by_bytes, readable_output(a, output), readable_output(b, output))


def with_note(diff: FileDiff, note: str) -> FileDiff:
    return replace(diff, notes=(*diff.notes, note))
