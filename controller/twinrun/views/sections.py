"""The sections that any kind of finding may have."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from twinrun.captures.capture import Capture
from twinrun.captures.faults import faults
from twinrun.formats.base import Difference
from twinrun.predictions.rules import Tested
from twinrun.views import phrases
from twinrun.views.document import Bar, Picture, Section, table
from twinrun.views.results import hashes, twins
from twinrun.wording import ABSENT, count

MAX_PICTURES = 12
MAX_PICTURE_BYTES = 8 << 20
_PNG = b"\x89PNG\r\n\x1a\n"
_WHOLE_DESKTOP = "screenshots/failed-desktop.png"
"""Where a capture of format 1 has the picture that now goes in `private/`."""
_SEEDS_WIDTH = 58
_TONES = 4


def predictions(tested: Sequence[Tested], captures: Sequence[Capture]) -> Section:
    records = [each.request.probe.predictions for each in captures]
    distinct = dict.fromkeys(record for record in records if record)
    return Section(
        f"Predictions: {phrases.tally(each.status for each in tested)}",
        tuple(phrases.provenance(each, records.count(each)) for each in distinct if tested),
        table(
            {"status": "status", "prediction": "text", "says that": "text", "evidence": "text"},
            [(each.status, each.name, each.claim, each.detail) for each in tested],
            most=len(tested),
        ),
    )


def side_by_side(captures: Sequence[Capture]) -> Section:
    groups = twins(captures)
    runs = Counter(group.result for group in groups if group.result for _ in group.captures)
    shared = [result for result, number in runs.most_common(_TONES) if number > 1]
    tones = {None: "bad"} | {result: f"tone{number}" for number, result in enumerate(shared)}
    bars = []
    for arm, found in groupby(groups, key=lambda group: group.arm):
        results = [group.result for group in found for _ in group.captures]
        caption = f"{count(len(results), 'run')}, {count(len(set(results) - {None}), 'result')}"
        caption += f", {results.count(None)} inconclusive" * (None in results)
        bars.append(Bar(arm, caption, tuple((1, tones.get(result, "once")) for result in results)))
    rows = [
        (
            each.arm,
            len(each.captures),
            each.seeds(_SEEDS_WIDTH),
            each.outputs,
            ", ".join(sorted({one.request.guest for one in each.captures})),
        )
        for each in groups
    ]
    return Section(
        "The runs side by side",
        (),
        table({"arm": "text", "runs": "number", "seeds": "code", "outputs": "code", "guests": "text"}, rows),
        tuple(bars),
        legend="Each block is a fresh process, and a colour is one result. Grey is any other.",
    )


def differences(
    found: Iterable[Mapping[str, Any]], captures: Sequence[Capture], same: bool | None = None
) -> Section:
    outputs = captures[0].outputs if captures else ()
    title, places = phrases.where_runs_differ([Difference(**each) for each in found], outputs, same)
    rows = [(each.path, *(ABSENT if side is None else side for side in (each.a, each.b))) for each in places]
    return Section(title, table=table({"where": "code", "in one": "code", "in the other": "code"}, rows))


def screenshots(captures: Sequence[Capture]) -> Section:
    """Those of failed runs first, and each picture once."""
    distinct: dict[str, tuple[Capture, str]] = {}
    for each in sorted(captures, key=lambda each: not faults(each, pins=False)):
        for name, digest in each.run["files"].items():
            if name.startswith("screenshots/") and name != _WHOLE_DESKTOP:
                distinct.setdefault(digest["sha256"], (each, name))
    pictures: list[Picture] = []
    for each, name in distinct.values():
        if len(pictures) < MAX_PICTURES and each.run["files"][name]["size"] <= MAX_PICTURE_BYTES:
            content = each.file(name).read_bytes()
            pictures += [Picture(f"{each.folder.name}/{name}", content)] * content.startswith(_PNG)
    rest = len(distinct) - len(pictures)
    return Section(
        "Screenshots", (f"{rest:,} more are in the captures.",) * bool(rest), pictures=tuple(pictures)
    )


def reproducing(
    commands: Iterable[tuple[str, str]], captures: Sequence[Capture], reference: Capture | None
) -> Section:
    binaries = sorted({each.run["files_before"].get("binary") or "unknown" for each in captures})
    lines = [f"The binary's SHA-256 is {each}." for each in binaries]
    lines += [f"The reference capture is {reference.folder.name}."] if reference else []
    return Section("To reproduce it", tuple(lines), commands=tuple(commands))


def every_capture(captures: Sequence[Capture]) -> Section:
    rows = [
        (
            each.folder.name,
            f"{each.request.guest} ({each.run['system']})",
            each.run["ending"]["detail"],
            hashes(each),
        )
        for each in captures
    ]
    return Section(
        f"Captures ({len(captures):,})",
        table=table({"capture": "code", "guest": "text", "ending": "text", "outputs": "code"}, rows),
        folded=True,
    )
