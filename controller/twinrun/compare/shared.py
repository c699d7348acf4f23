"""Works out which hooks and fields of two runs can be compared, and why the others cannot."""

from collections.abc import Collection
from dataclasses import dataclass

from twinrun.captures.log import EventLog, HookLog
from twinrun.captures.upper_halves import upper_name
from twinrun.generators.calls import declared
from twinrun.probe.generators.field_names import is_guess
from twinrun.runner.job import Field

CALLER, PROCESS = "caller", "process"


@dataclass(frozen=True)
class Shared:
    """What two runs, called a and b, have in common."""

    fields: dict[str, list[str]]
    """For each hook that both have, the fields that can be compared."""
    left_out: list[str]
    """The other hooks and fields, each with the reason. Walks are not listed: they are compared by layout."""


def fields_of(hook: HookLog) -> dict[str, Field]:
    """Return the fields that the program went on with, which leaves out what a pin replaced."""
    return {name: field for name, field in hook.fields.items() if name not in ("observed", CALLER)}


def is_own(hook: HookLog, name: str) -> bool:
    """Return whether this is something that every event has, and not a field that the hook records."""
    return name == CALLER or (name == PROCESS and name not in hook.fields)


def shared(a: EventLog, b: EventLog, hooks: Collection[str] | None = None) -> Shared:
    """Return what can be compared of two runs' events, of these hooks or of all, and what is left out."""
    if bool(a.hooks) != bool(b.hooks):
        return Shared({}, [f"the events (only in {'a' if a.hooks else 'b'})"])
    left_out = [f"the hook {name} (only in a)" for name in a.hooks if name not in b.hooks]
    left_out += [f"the hook {name} (only in b)" for name in b.hooks if name not in a.hooks]
    draws = {function.hook for generator in declared(a.source) for function in generator.having("draw")}
    fields = {}
    for hook in a.hooks:
        if hook in b.hooks and (hooks is None or hook in hooks):
            fields[hook], reasons = _shared_fields(a, b, hook, is_draw=hook in draws)
            left_out += reasons
    return Shared(fields, left_out)


def _shared_fields(a: EventLog, b: EventLog, hook: str, *, is_draw: bool) -> tuple[list[str], list[str]]:
    """Return the fields of one hook that can be compared, and the others, each with the reason."""
    ours, theirs = fields_of(a.hooks[hook]), fields_of(b.hooks[hook])
    names, left_out = [CALLER], []
    if _compares_processes(a, b) and PROCESS not in ours | theirs:
        names.append(PROCESS)
    for name in ours | theirs:
        if name not in ours or name not in theirs:
            left_out.append(f"{hook}.{name} (only in {'a' if name in ours else 'b'})")
        elif ours[name]["kind"] == theirs[name]["kind"] == "walk":
            continue
        elif (ours[name]["kind"], ours[name]["type"]) != (theirs[name]["kind"], theirs[name]["type"]):
            left_out.append(f"{hook}.{name} (its types differ)")
        elif is_draw and is_guess(name):
            left_out.append(f"{hook}.{name} (recorded only to find the counters)")
        else:
            names.append(name)
            both_untyped = ours[name].get("untyped") and theirs[name].get("untyped")
            if both_untyped and any(log.shows_upper_half(log.hooks[hook], name) for log in (a, b)):
                names.append(upper_name(name))
            elif a.notes.pointer_size == 8 and any(log.hooks[hook].has_upper_half(name) for log in (a, b)):
                left_out.append(f"{hook}.{name} above 32 bits (it has no type: write `as u64` or `as u32`)")
    return names, left_out


def _compares_processes(a: EventLog, b: EventLog) -> bool:
    """Return whether to compare which process made each call. That needs runs that began with the same program."""
    has_any = a.notes.has_later_processes or b.notes.has_later_processes
    return has_any and a.notes.first_process == b.notes.first_process
