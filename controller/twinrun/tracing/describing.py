"""Puts a difference between two traces into the user's terms: places, functions, a call stack and a tick."""

import struct
from collections import Counter
from collections.abc import Mapping
from typing import Any

from twinrun.tracing.dataflow import FLOAT, Dataflow, Spot
from twinrun.tracing.finding import NoisyPlace, Parting, PartingSide, SetAside, SuggestedHook
from twinrun.tracing.import_slots import passes_arguments_on, slot_read_by
from twinrun.tracing.instructions import FLAGS, Instruction
from twinrun.tracing.locating import Located
from twinrun.tracing.origins import PairDifference
from twinrun.tracing.pairing import IN_CODE
from twinrun.tracing.paths import block_start, steps
from twinrun.tracing.words import (
    BRANCH_SLOT,
    CALL,
    CONDITION_HELD,
    KIND,
    MARK,
    OFFSET,
    OPEN,
    SELECT_SLOT,
    SLOTS,
)

_DEEPEST_STACK = 64
_NOISIEST = 5
_COMPARED_WITHIN = 12
"""How many words before a branch its comparison is looked for."""
_GENERAL_REGISTER = ("x", "r", "e")


class Describer:
    """Describes the differences of one pair of runs in one thread."""

    def __init__(self, located: Located, outcomes: Mapping[str, str]) -> None:
        """`outcomes` has each run's by the name of its capture."""
        self._located, self._outcomes, self._trace = located, outcomes, located.reference
        self._code, self._lane = self._trace.code, self._trace.lanes[located.lane]
        self._dataflow = Dataflow(self._code, self._lane)

    def parting(self, difference: PairDifference) -> Parting:
        if difference.spot.slot >= SELECT_SLOT:
            return self._branch(difference)
        return self._value(difference)

    def set_aside(self) -> SetAside:
        separator = self._located.separator
        by_offset: Counter[int] = Counter()
        for site, differences in separator.noise_before().items():
            word, slot = divmod(site, SLOTS)
            block = self._code.instructions(word & OFFSET) if slot == BRANCH_SLOT else []
            by_offset[block[-1].offset if block else word & OFFSET] += differences
        places = [(self._code.place(offset), count) for offset, count in by_offset.most_common(_NOISIEST)]
        return SetAside(
            differences=by_offset.total(),
            places=len(by_offset),
            skipped=separator.skipped_before,
            steps=separator.spot.position,
            noisiest=[
                NoisyPlace(place, self._trace.notes.functions.at(place), count) for place, count in places
            ],
        )

    def _branch(self, difference: PairDifference) -> Parting:
        spot = difference.spot
        instruction, before = self._instruction_at(spot)
        comparison = next((each for each in reversed(before) if FLAGS in each.writes), None)
        if FLAGS not in instruction.reads:
            comparison = None
        deciding = comparison or instruction
        fields = {
            name: self._register_field(name, size)
            for name, size in deciding.reads.items()
            if _is_register(name)
        }
        words = difference.mine, difference.theirs
        if spot.slot == SELECT_SLOT:
            did = [
                "the condition holds" if word & CONDITION_HELD else "the condition fails" for word in words
            ]
        else:
            did = [self._went(word, instruction) for word in words]
        return self._parting(
            instruction,
            block_start(self._lane, spot.position),
            did,
            kind="branch",
            comparison=self._text(comparison) if comparison else None,
            hook=SuggestedHook(self._code.place(deciding.offset), fields),
        )

    def _value(self, difference: PairDifference) -> Parting:
        spot, location = difference.spot, self._dataflow.location(difference.spot)
        size, word = self._dataflow.size_used(spot), self._lane.word(spot.position)
        is_argument = word & KIND == CALL
        call = spot.position if is_argument else self._call_returning_at(spot.position)
        callee = None if call is None else self._callee(call)
        imported = None
        if call is not None and callee is None:
            imported = self._imported(call, for_argument=is_argument)
        register = self._register_field(location, size)
        if not is_argument:
            name = "ret" if call is not None else location
        elif location == FLOAT or location == "ecx":
            name = register.partition(" ")[0]
        else:
            name = f"arg{spot.slot - 1 if self._code.architecture == 'ia32' else spot.slot}"
        if callee is not None and location != FLOAT:
            hook = SuggestedHook(self._code.place(callee), {"value": f"{name} as u64" if size == 8 else name})
        else:
            on_stack = f"u32(esp+{4 * (spot.slot - 1)})"
            hook = SuggestedHook(
                self._code.place(word & OFFSET), {"value": register if _is_register(location) else on_stack}
            )
        if call is None:
            instruction, position = self._code.instructions(word & OFFSET)[0], spot.position
        else:
            instruction, position = self._instruction_at(Spot(call, 0))[0], block_start(self._lane, call)
        return self._parting(
            instruction,
            position,
            [self._value_text(value, location, size) for value in (difference.mine, difference.theirs)],
            kind="value",
            value=name,
            callee=None if callee is None else self._function(callee, callee),
            imported=imported,
            hook=hook,
        )

    def _parting(self, instruction: Instruction, position: int, did: list[str], **own: Any) -> Parting:
        """Return a parting at an instruction of the block that begins at `position`."""
        calls = self._open_calls(position)[:_DEEPEST_STACK]
        returns = [self._instruction_at(Spot(call, 0))[0] for call in calls]
        # Without a table of functions, each is known by where its own call arrived.
        entries = [*map(self._callee, calls), None]
        functions = [
            self._function(each.offset, entry)
            for each, entry in zip([instruction, *returns], entries, strict=True)
        ]
        captures = (self._trace.capture, self._located.other.capture)
        place = self._code.place(instruction.offset)
        return Parting(
            place=place,
            address=self._disassembled(instruction.offset),
            function=functions[0],
            instruction=self._text(instruction),
            stack=[self._code.place(call.end) for call in returns],
            stack_functions=functions[1:],
            tick=self._trace.tick_at(self._located.lane, position),
            thread=list(self._trace.lanes).index(self._located.lane) + 1,
            sides=[
                PartingSide(str(capture.folder), self._outcomes[capture.folder.name], text)
                for capture, text in zip(captures, did, strict=True)
            ],
            **own,
        )

    def _region_start(self, position: int) -> int:
        return next(mark.position for mark in self._lane.marks_back_from(position) if mark.word == OPEN)

    def _open_calls(self, position: int) -> list[int]:
        return self._lane.open_calls(position, self._region_start(position))

    def _instruction_at(self, spot: Spot) -> tuple[Instruction, list[Instruction]]:
        """Return the instruction of a branch, a condition or a call, and those that ran just before it."""
        start, offset = block_start(self._lane, spot.position), self._lane.word(spot.position) & OFFSET
        ran = list(steps(self._code, self._lane, max(start - _COMPARED_WITHIN, 0), start + 1))
        index = len(ran) - 1
        if spot.slot != BRANCH_SLOT:
            matching = (index for index, step in enumerate(ran) if step.instruction.offset == offset)
            index = max(matching, default=index)
        return ran[index].instruction, [step.instruction for step in ran[:index]]

    def _call_returning_at(self, position: int) -> int | None:
        """Return the position of the call that returned to this block. There is none if a jump led there."""
        offset = self._lane.word(position) & OFFSET
        calls = self._open_calls(position - 1)[:_DEEPEST_STACK]
        return next((call for call in calls if self._instruction_at(Spot(call, 0))[0].end == offset), None)

    def _callee(self, call: int) -> int | None:
        """Return the offset of the function that a call arrived in, unless it went to a library."""
        start = block_start(self._lane, call)
        if list(steps(self._code, self._lane, start, start + 1))[-1].leaves:
            return None
        first = list(steps(self._code, self._lane, call + 1, call + 2))
        is_import = (
            first
            and first[-1].leaves
            and first[-1].instruction.flow == "jump"
            and first[-1].instruction.target is None
        )
        return first[0].instruction.offset if first and not is_import else None

    def _imported(self, call: int, *, for_argument: bool) -> str | None:
        """Return the name of the library's function that a call went to, by itself or through a stub."""
        start = block_start(self._lane, call)
        ran = list(steps(self._code, self._lane, start, start + 1))
        if not ran[-1].leaves:
            ran = list(steps(self._code, self._lane, call + 1, call + 2))
            if not ran or (for_argument and not passes_arguments_on([step.instruction for step in ran])):
                return None
        module = self._code.module_of(ran[-1].instruction.offset)
        slot = slot_read_by([step.instruction for step in ran], moved_by=int(module.base, 16) - module.offset)
        if slot is None or not self._code.holds(slot):
            return None
        return self._trace.notes.functions.imported_at(self._code.place(slot))

    def _function(self, offset: int, entry: int | None) -> str:
        """Return the name or the start of the function that has an offset. `entry` is where its call arrived."""
        place, functions = self._code.place(offset), self._trace.notes.functions
        if known := functions.at(place) or functions.start_of(place):
            return known
        starts = [
            start for start in (*self._code.call_targets, entry) if start is not None and start <= offset
        ]
        start = self._code.place(max(starts, default=offset))
        return functions.at(start) or start

    def _disassembled(self, offset: int) -> str:
        module = self._code.module_of(offset)
        return self._trace.notes.disassembled(int(module.base, 16) + offset - module.offset)

    def _text(self, instruction: Instruction) -> str:
        """Return an instruction with its target as a disassembler shows it."""
        operands = instruction.operands
        if instruction.target is not None and self._code.holds(instruction.target):
            operands = " ".join([*operands.split(" ")[:-1], self._disassembled(instruction.target)])
        return f"{instruction.mnemonic} {operands}".strip()

    def _went(self, word: int, branch: Instruction) -> str:
        if word >= MARK:
            return "leaves the traced code"
        verb = "goes on at" if word & OFFSET == branch.end else "goes to"
        return f"{verb} {self._disassembled(word & OFFSET)}"

    def _value_text(self, value: int, location: str, size: int) -> str:
        if location == FLOAT:
            return repr(struct.unpack_from("<f" if size <= 4 else "<d", value.to_bytes(8, "little"))[0])
        if value & IN_CODE and self._code.holds(value ^ IN_CODE):
            return self._disassembled(value ^ IN_CODE)
        signed = value - (1 << 8 * size) if size >= 4 and value >> (8 * size - 1) else value
        return f"{value:#x} ({signed})"

    def _register_field(self, location: str, size: int) -> str:
        """Return the expression by which a hook records a register."""
        if location.startswith("v"):
            letter = "xmm" if self._code.architecture != "arm64" else "s" if size <= 4 else "d"
            return f"{letter}{location[1:]} as {'f32' if size <= 4 else 'f64'}"
        return f"{location} as u{8 * size}" if size != 4 else location


def _is_register(location: str) -> bool:
    """Return whether a hook's field can name this location."""
    is_general = location.startswith(_GENERAL_REGISTER) and location not in ("rip", "eip", "es")
    return is_general or (location[0] == "v" and location[1:].isdigit())
