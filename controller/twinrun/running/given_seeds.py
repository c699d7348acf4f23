"""Names a probe's pins as `--seeds` does, and reads the values that it gives them."""

from collections.abc import Sequence

from twinrun.errors import UsageError, suggest
from twinrun.probe.pins.schema import PinSpec
from twinrun.probe.plan import Plan


def pin_label(hook: str, number: int) -> str:
    """Return a pin's name. A hook's first pin has the hook's name, and its second is `HOOK[1]`."""
    return f"{hook}[{number}]" if number else hook


def pins_by_label(plan: Plan) -> dict[str, PinSpec]:
    """Return all the probe's pins. It is an error if there is none."""
    if not plan.has_pins:
        raise UsageError(
            f"{plan.probe.path} has no pin.", "Add `pin: FIELD` to a hook, or run `twinrun hunt`."
        )
    hooks = plan.probe.spec.hooks.items()
    return {pin_label(name, number): pin for name, hook in hooks for number, pin in enumerate(hook.pin)}


def fixed_calls(plan: Plan) -> list[str]:
    """Return the hooks whose `call` takes no value from its pin, since its last argument is no number."""
    hooks = plan.probe.spec.hooks.items()
    return [name for name, hook in hooks if hook.call and not hook.call.pinned_argument]


def parse_seeds(plan: Plan, texts: Sequence[str]) -> dict[str, str]:
    """Return the values of each `[PIN:]VALUES` by its pin, which may be left out if only one hook has pins."""
    if isinstance(texts, str):
        texts = [texts]
    known = list(pins_by_label(plan)) if texts else []
    hooks = [name for name, hook in plan.probe.spec.hooks.items() if hook.pin]
    given: dict[str, str] = {}
    for text in texts:
        name, _, values = text.rpartition(":")
        if not name and len(hooks) > 1:
            raise UsageError(
                f"--seeds {text}: the probe pins {len(hooks)} hooks.",
                f"Write HOOK:VALUES. {suggest('', known)}",
            )
        name = name or hooks[0]
        if name not in known or name in given:
            raise UsageError(f"--seeds {text}: {name!r} has no pin, or is given twice.", suggest(name, known))
        if name in fixed_calls(plan):
            raise UsageError(
                f"--seeds {text}: the `call` of {name} has no number to replace.",
                "Make its last argument a number.",
            )
        given[name] = values
    return given


def needs_logged_run(plan: Plan, seeds: dict[str, str]) -> bool:
    """Return whether some pin gets values neither from the probe nor from `seeds`, and so must replay a run."""
    return any(not pin.has_values and label not in seeds for label, pin in pins_by_label(plan).items())
