"""Findings that twinrun 0.2.0 stored still give their reports.

The archive is a store in which 0.2.0 checked, swept and hunted one-line Perl programs, without `private/`.
"""

import json
import tarfile
from pathlib import Path

import pytest

import twinrun

ARCHIVE = Path(__file__).with_name("findings-0.2.0.tar.xz")


@pytest.fixture
def findings(lab):
    """Unpack the store, and return the path of each finding by its kind."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(lab.folder, filter="data")
    return {path.suffixes[-2].lstrip("."): path for path in lab.captures.glob("*.json")}


@pytest.mark.parametrize(
    ("kind", "verdict", "row"),
    [
        (
            "check",
            "reproducible-when-pinned",
            "| pin | 6 | `0x226a9e5b 0x2996657a` | `4355a46b19d3` | local |",
        ),
        ("hunt", "reproducible-when-pinned", "| `read (dev_urandom)` | `perl+0xef2a0` | random | 3 |"),
        ("sweep", "inconclusive", "| `2` | 1 | `0xecbe93f9` | not tried | NO |"),
    ],
)
def test_an_old_finding_gives_a_report_in_every_format(findings, kind, verdict, row):
    for format in ("html", "junit", "markdown"):
        report = twinrun.report(findings[kind], format=format)
        assert (report.verdict, report.warning) == (verdict, "")
        assert "twinrun 0.2.0" in report.text
    assert row in report.text


def test_an_old_hunt_is_still_held_against_its_captures(findings):
    content = json.loads(findings["hunt"].read_text())
    findings["hunt"].write_text(json.dumps(content | {"verdict": "reproducible"}))
    report = twinrun.report(findings["hunt"])
    assert report.verdict == "varies"
    assert "the verdict was stored as reproducible" in report.warning


def test_text_and_numbers_that_strict_json_lacks_do_not_spoil_a_finding(findings):
    content = json.loads(findings["sweep"].read_text())
    content["notes"] = ["The name is caf\udce9."]
    content["outcomes"][0]["value"] = {"die": float("nan")}
    findings["sweep"].write_text(json.dumps(content))
    assert "The name is caf\\udce9." in twinrun.report(findings["sweep"]).text
