"""The sections that are particular to a hunt or a sweep, from its JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

from twinrun.views.document import Bar, Section, table
from twinrun.wording import capture_name, count, short

Json = Mapping[str, Any]
_BARS = 24
_LABEL = 36
_MOVES = 4


def hunt(data: Json) -> list[Section]:
    site = {"function": "code", "called from": "code", "kind": "text", "calls": "number"}
    moving = site | {"moves": "code"}
    return [
        Section(
            "Inputs that differ between processes",
            (f"The probe that pins them is {data['written']}.",) * bool(data["written"]),
            table(moving, [(*_site(each), _moves(each)) for each in data["inputs"]]),
        ),
        Section(
            "Clocks that would move the output on another day",
            table=table(moving, [(*_site(each), _moves(each)) for each in data["latent"]]),
        ),
        Section("What the pinned seed is made of", table=table(site, map(_site, data["covered"]))),
        Section("What remains", tuple(data["remains"])),
        Section(
            "Not pinned",
            table=table(site | {"why": "text"}, [(*_site(each), each["why"]) for each in data["not_pinned"]]),
        ),
        Section(
            f"Ruled out ({len(data['ruled_out']):,})",
            table=table(site, map(_site, data["ruled_out"])),
            folded=True,
        ),
    ]


def _site(site: Json) -> tuple[object, ...]:
    source = f" ({site['source']})" * (site["source"] != site["function"])
    return site["function"] + source, site["caller"], site["kind"], site["calls"]


def _moves(site: Json) -> str:
    paths = [each["path"] for each in site["moves"][:_MOVES]]
    rest = site["moved"] - len(paths)
    return "\n".join(paths + [f"and {rest:,} more"] * (rest > 0))


def sweep(data: Json) -> list[Section]:
    outcomes, unreached = data["outcomes"], (data["declared"] or {}).get("unreached", [])
    total = sum(each["count"] for each in outcomes)
    bars = [
        Bar(
            short(_label(each), _LABEL),
            f"{each['count']:,} ({each['count'] / total:.0%})"
            + ", not declared" * (each["declared"] is False),
            ((each["count"], "bad" if each["declared"] is False else "tone0"),),
        )
        for each in outcomes[:_BARS]
    ]
    bars += [Bar(short(each, _LABEL), "declared, not reached", ()) for each in unreached[:_BARS]]
    rows: list[tuple[object, ...]] = [
        (
            _label(each),
            each["count"],
            _point(each) + f", reload {each['reload']}" * bool(each["reload"]),
            {True: "the same", False: "ANOTHER RESULT", None: "not repeated"}[each["reproduced"]],
            {True: "yes", False: "NO", None: None}[each["declared"]],
            "\n".join(
                f"{_settings(one['variables'])}: {one['count']:,}"
                for one in each["settings"]
                if one["variables"]
            ),
        )
        for each in outcomes
    ]
    rows += [(each, 0, None, None, "yes", None) for each in unreached]
    columns = {"outcome": "code", "count": "number", "seed": "code", "run again": "text"}
    seeds, sample = data["seeds"], "reloaded sample" if data["per_process"] > 1 else "sample"
    lines = [f"{count(data['samples'], sample)} from {seeds['taken']:,} of {count(seeds['wanted'], 'seed')}."]
    guests = [
        (name, runs, data["set_aside"].get(name))
        for name, runs in (dict.fromkeys(data["set_aside"], 0) | data["guests"]).items()
    ]
    start, end = (data["fingerprints"].get(each, {}) for each in ("start", "end"))
    files = [(name, *((side.get(name) or "unknown")[:16] for side in (start, end))) for name in start | end]
    return [
        Section(
            count(len(outcomes), "outcome") + " so far" * (not data["complete"]),
            tuple(lines),
            table(columns | {"declared": "text", "by setting": "code"}, rows),
            tuple(bars),
            legend=f"The {_BARS} commonest." * (len(outcomes) > _BARS),
        ),
        _failures("Crashes", data["crashes"]),
        _failures("Runs that cannot be evidence", data["unsound"]),
        Section(
            "Guests",
            table=table({"guest": "text", "runs": "number", "set aside because": "text"}, guests),
            folded=not data["set_aside"],
        ),
        Section(
            "Fingerprints",
            table=table({"file": "code", "at the start": "code", "at the end": "code"}, files),
            folded=start == end,
        ),
    ]


def _label(outcome: Json) -> str:
    """Named values, or else the start of the outputs' hash."""
    return str(outcome["label"] if isinstance(outcome["value"], dict) else outcome["label"][:16])


def _failures(title: str, runs: Iterable[Json]) -> Section:
    rows = [(_point(each), each["detail"], capture_name(each["capture"])) for each in runs]
    return Section(title, table=table({"seed": "code", "what happened": "text", "capture": "code"}, rows))


def _point(run: Json) -> str:
    if run["seed"] is None:
        return ""
    return f"{run['seed']:#010x} {_settings(run['variables'])}".strip()


def _settings(variables: Json) -> str:
    return " ".join(f"{name}={value}" for name, value in variables.items())
