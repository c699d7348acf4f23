"""Reads the seeds that the original ran with."""

from twinrun.captures.capture import Capture
from twinrun.captures.events import read_events
from twinrun.captures.log import EventLog
from twinrun.captures.request import fields_of
from twinrun.errors import UsageError, suggest
from twinrun.exports.pinned_seeds import FinalSeed, follow_seeds, passed_a_number
from twinrun.probe.plan import Plan
from twinrun.wording import count

MAX_SEEDS = 100_000


def seed_hooks(plan: Plan) -> list[str]:
    """Return the hooks that have the seeds: those that `engine.seeds` names, or else the likeliest.

    Those are the hooks whose pin gives other values in other runs, failing that those with any pin, and failing that
    those with a field named `seed`.
    """
    spec = plan.probe.spec
    assert spec.engine
    hooks = plan.instrument["hooks"]
    pinned = [hook["name"] for hook in hooks if hook["pin"]]
    logged = [hook["name"] for hook in hooks if any(field["name"] == "seed" for field in fields_of(hook))]
    known = list(dict.fromkeys(pinned + logged))
    for name in spec.engine.seeds:
        if name not in known:
            cause = f"no hook {name!r} has a pin or a field named `seed`."
            raise plan.probe.error(("engine", "seeds"), cause, suggest(name, known))
    varying = [
        name
        for name in pinned
        if any(pin.value is None or pin.field == "seed" for pin in spec.hooks[name].pin)
    ]
    return list(spec.engine.seeds) or varying or pinned or logged


def read_seeds(capture: Capture, hooks: list[str]) -> tuple[str, ...]:
    """Return the seeds of these hooks in call order, in hexadecimal. Raise UsageError if one was not recorded."""
    fired = [name for name in hooks if capture.calls.get(name)]
    if not fired:
        return ()
    calls = sum(capture.calls[name] for name in fired)
    if calls > MAX_SEEDS:
        raise UsageError(
            f"{count(calls, 'call')} of {', '.join(fired)} are too many to be seeds.",
            "Name the hook that has the seeds under `engine.seeds`.",
        )
    log = EventLog(capture)
    by_seq: dict[int, str] = {}
    for name in fired:
        hook = log.hook(name).hook
        events = [event for event in read_events(log, [name]) if "call" not in hook or passed_a_number(event)]
        field = "used" if hook["pin"] else "seed"
        if events and field not in events[0].fields:
            raise UsageError(
                f"{name} has no pin, and no field named `seed`.", "Take the run with this probe."
            )
        for event, seed in zip(events, follow_seeds(log, events, field), strict=True):
            by_seq[event.seq] = _in_hexadecimal(name, seed)
    return tuple(by_seq[seq] for seq in sorted(by_seq))


def _in_hexadecimal(hook: str, seed: FinalSeed) -> str:
    """Spell a number with `0x` and at least eight digits, and a buffer as its bytes in the order of memory."""
    if isinstance(seed.value, int):
        return f"{seed.unsigned:#010x}"
    if isinstance(seed.value, bytes):
        return seed.value.hex()
    if isinstance(seed.value, float):
        return seed.value.hex()
    raise UsageError(
        f"A seed of {hook} is neither a number nor a whole buffer.",
        "Correct the field, and take new samples.",
    )
