"""Describes a parting: the event, those before it, both call sites and the generator's position."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from twinrun.captures.events import Event
from twinrun.captures.familiar import familiar_names
from twinrun.captures.nearby import event_at
from twinrun.captures.values import jsonable
from twinrun.compare.explain import EVENTS_BEFORE, event_line
from twinrun.compare.shared import Shared
from twinrun.departures.inlined_results import RESULT
from twinrun.departures.lanes import Pairing, Parting
from twinrun.departures.result import Departure, GeneratorPosition
from twinrun.departures.sites import INLINED, WrongSite
from twinrun.departures.trace import SITE
from twinrun.departures.values import as_shown
from twinrun.formats.base import Difference, shorten
from twinrun.generators.calls import hooks_of
from twinrun.generators.position import UNKNOWN_POSITION
from twinrun.wording import FieldSpeller, at_tick, count, in_function, short

_LABEL = re.compile(r"\[[^\]]*\]")


def _differ_only_in_spelling(difference: Difference) -> bool:
    """Return whether both sides are one whole number: signed and unsigned, or as text, or as a float."""
    try:
        a, b = (int((side or "").strip('"').removesuffix(".0"), 0) for side in (difference.a, difference.b))
    except ValueError:
        return False
    return a == b or (min(a, b) < 0 and abs(a - b) in (1 << 8, 1 << 16, 1 << 32, 1 << 64))


class Explainer:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing, self._original, self._trace = pairing, pairing.original, pairing.trace
        self._log = pairing.original.log
        self._familiar = familiar_names(self._log)

    def departure(self, parting: Parting) -> Departure:
        event = None if parting.event is None else self._event(parting.event)
        before = [self._event(earlier) for earlier in parting.before[-EVENTS_BEFORE:].tolist()]
        fields = [*parting.fields, SITE] if parting.wrong_site else list(parting.fields)
        differences = self._differences(parting, event)
        position = self._position(parting)
        tick = self._tick(parting, event, before)

        if parting.miscount:
            subject = f"the inlined draws of {parting.miscount.lane}"
        elif parting.wrong_result:
            subject = "the result of an inlined draw"
        elif self._is_inlined(parting):
            subject = "the site of an inlined draw"
        elif fields and event:
            subject = f"{', '.join(fields)} of {event.hook}"
        else:
            subject = "which call comes next"
        lines = [
            f"First departure{at_tick(tick)}, in {subject}, after {count(len(parting.before), 'event')}:"
        ]
        speller = self._speller([*before, event], parting.line)
        lines += [f"  both      {self._event_text(earlier, speller)}" for earlier in before]
        lines.append(f"  original  {self._event_text(event, speller, tuple(fields))}")
        lines.append(f"  engine    {self._line_text(parting.line, speller)}")
        lines += self._remarks(parting)
        if position:
            since = "its seeding" if position.from_seeding else "it was first read"
            lines.append(
                f"The original's {position.object} had given {count(position.words, 'word')} since {since}."
            )

        place = _LABEL.sub("", differences[0].path.removeprefix("events/")).replace("/", ".")
        if event:
            caller = in_function(event.caller, event.caller_function)
            place += f" from {caller}" if fields else f" before {event.hook} from {caller}"
        return Departure(
            path=differences[0].path,
            place=place,
            agreed=len(parting.before),
            differences=tuple(differences),
            fields=tuple(fields),
            a=event.as_json() if event else None,
            b=None if parting.line is None else self._line_json(parting.line),
            before=tuple(earlier.as_json() for earlier in before),
            position=position,
            tick=tick,
            lines=tuple(lines),
        )

    def _event(self, event: int) -> Event:
        original = self._original
        return event_at(self._log, original.hook_names[original.hooks[event]], int(original.rows[event]))

    def _tick(self, parting: Parting, event: Event | None, before: list[Event]) -> int | None:
        """Return the tick of a parting. If only the original goes on to its next tick, that is the earlier one."""
        if not event:
            return before[-1].tick if before else None
        is_tick = self._log.hooks[event.hook] is self._log.tick_hook
        if is_tick and event.tick is not None and not self._is_paired(parting):
            return event.tick - 1
        return event.tick

    def _is_paired(self, parting: Parting) -> bool:
        """Return whether the event and the line are counterparts, which differ in a field or in their sites."""
        return bool(parting.fields or parting.wrong_site) and not self._is_inlined(parting)

    def _is_inlined(self, parting: Parting) -> bool:
        return parting.line is not None and bool(self._pairing.inlined.is_inlined[parting.line])

    def _differences(self, parting: Parting, event: Event | None) -> list[Difference]:
        if miscount := parting.miscount:
            words = count(miscount.original, "word"), count(miscount.engine, "word")
            return [Difference(f"events/{miscount.lane}/{INLINED}", *words)]
        if wrong := parting.wrong_result:
            path = f"events/{self._trace.hook_names[self._trace.hooks[wrong.line]]}/{INLINED}/{RESULT}"
            return [Difference(path, *shorten(as_shown(wrong.original), as_shown(wrong.engine)))]
        found = [difference for differences in parting.fields.values() for difference in differences]
        if parting.wrong_site:
            pair = parting.wrong_site.pair
            is_inlined = parting.event is None or self._is_inlined(parting)
            call = f"/{INLINED}" if is_inlined else f"[{self._original.rows[parting.event]}]"
            path = f"events/{self._trace.hook_names[pair.hook]}{call}/{SITE}"
            found.append(Difference(path, pair.caller, pair.site))
        if found:
            return found
        # Past the original's last event, the path has the `seq` that its next one would have had.
        seq = event.seq if event else sum(self._log.calls.values())
        ours = f"{event.hook} from {event.caller}" if event else None
        return [
            Difference(
                f"events/order[{seq}]", ours, None if parting.line is None else self._call(parting.line)
            )
        ]

    def _speller(self, events: list[Event | None], line: int | None) -> FieldSpeller:
        """Return what spells the fields of these events and of the engine's line alike."""
        shown: list[tuple[str, Mapping[str, object]]] = [
            (event.hook, event.fields) for event in events if event
        ]
        if line is not None:
            shown.append((self._hook_at(line), self._trace.fields_at(line)))
        return FieldSpeller(shown)

    def _hook_at(self, line: int) -> str:
        return self._trace.hook_names[int(self._trace.hooks[line])]

    def _event_text(self, event: Event | None, speller: FieldSpeller, differing: tuple[str, ...] = ()) -> str:
        shown = {}
        if event:
            given = self._trace.columns[self._trace.hook_names.index(event.hook)]
            shown[event.hook] = [name for name in event.fields if name in given or not given]
        return event_line(self._log, event, Shared(shown, []), hooks_of(self._log.source), speller, differing)

    def _call(self, line: int) -> str:
        hook, site = self._hook_at(line), self._trace.site_at(line)
        return hook if site is None else f"{hook} from {short(site)}"

    def _line_text(self, line: int | None, speller: FieldSpeller) -> str:
        if line is None:
            return "no further line"
        hook, values = self._hook_at(line), self._trace.fields_at(line)
        fields = "".join(f"  {name}={speller.spell(hook, name, value)}" for name, value in values.items())
        return f"line {self._trace.numbers[line]}: {self._call(line)}{fields}"

    def _line_json(self, line: int) -> dict[str, Any]:
        trace = self._trace
        own = {"line": int(trace.numbers[line]), "hook": trace.hook_names[trace.hooks[line]]}
        return {**own, SITE: trace.site_at(line), **jsonable(trace.fields_at(line))}

    def _remarks(self, parting: Parting) -> list[str]:
        remarks = []
        if miscount := parting.miscount:
            remarks.append(
                f"Before that the original took {count(miscount.original, 'word')} that no hook saw, "
                f"and the engine's draws there take {miscount.engine:,}."
            )
        elif wrong := parting.wrong_result:
            remarks.append(
                f"That line stands for word {wrong.position:,} of {wrong.object}, which the original drew inline. "
                f"Its result there is {wrong.original}."
            )
        elif parting.line is not None and (passed := self._inlined_before(parting.line)):
            remarks.append(
                f"Before that line, {count(passed, 'draw')} of the engine stood for what the original draws inline. "
                "A draw too many or too few there shows only now."
            )
        for name, differences in parting.fields.items():
            if _differ_only_in_spelling(differences[0]):
                remarks.append(
                    f"The two values of {name} may be one number in two forms. Write it as the original's is "
                    "written, or give the field another type in the probe."
                )
        if parting.wrong_site:
            remarks.append(self._site_remark(parting.wrong_site))
        if parting.line is None and parting.event is not None:
            hook = self._original.hooks[parting.event]
            if hook not in self._trace.hooks and len(self._trace.hooks):
                remarks.append(
                    f"The trace has no line of {self._trace.hook_names[hook]}, and may be cut short. "
                    "If the engine does not trace that hook, name those that it does with --hook, or under `engine.hooks`."
                )
        return remarks

    def _inlined_before(self, line: int) -> int:
        """Return how many inlined draws the line's generator has between its previous recorded draw and this line."""
        for lane in self._pairing.draw_lanes:
            if line in lane.lines:
                is_inlined = self._pairing.inlined.is_inlined[lane.lines[lane.lines < line]]
                return int(np.argmin(np.append(is_inlined[::-1], False)))
        return 0

    def _site_remark(self, wrong: WrongSite) -> str:
        pair, rival = wrong
        if rival is None:
            given = " or ".join(self._pairing.sites.written[pair.site])
            return f"The site {pair.site!r} was given as {given}, and here the caller is {self._caller(pair.caller)}."
        where = f"In line {self._trace.numbers[rival.line]}," if rival.calls else "As given,"
        return (
            f"{where} {rival.site!r} stands for {self._caller(rival.caller)}; here {pair.site!r} stands for "
            f"{self._caller(pair.caller)}. If both are right, give both pairs as sites."
        )

    def _caller(self, caller: str) -> str:
        return "an inlined draw" if caller == INLINED else self._familiar(caller, is_caller=True)

    def _position(self, parting: Parting) -> GeneratorPosition | None:
        """Return where the generator stood before the event if that is a draw, or else after the last draw before it."""
        original = self._original
        if parting.event is not None and original.draws_of(int(original.hooks[parting.event])):
            event = parting.event
        else:
            draw_hooks = [hook for draws in original.draws for hook in draws.hooks]
            earlier = parting.before[np.isin(original.hooks[parting.before], draw_hooks)]
            if not len(earlier):
                return None
            event = int(earlier[-1])
        draws = original.draws_of(int(original.hooks[event]))
        assert draws
        at = int(np.searchsorted(draws.seq, original.seq[event]))
        if original.seq[event] not in draws.seq[at : at + 1]:
            return None
        words, stream = (
            (draws.start if event == parting.event else draws.stop)[at],
            draws.streams[draws.objects[at]],
        )
        return (
            None
            if words == UNKNOWN_POSITION
            else GeneratorPosition(stream.name, int(words), stream.from_seeding)
        )
