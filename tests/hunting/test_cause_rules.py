"""The rules that name causes, and the summary that lists them, as pure functions."""

import random
import re

from hypothesis import given
from hypothesis import strategies as st

from twinrun.captures.address_space import AddressSpace
from twinrun.captures.note_kinds import ModuleNote
from twinrun.compare.files import Difference
from twinrun.hunting.causes import files, memory, threads
from twinrun.hunting.causes.activity import Activity, Turn
from twinrun.hunting.causes.addresses import printed_addresses
from twinrun.hunting.fates import fates
from twinrun.hunting.finding import HuntInput
from twinrun.hunting.judge import in_the_hunts_words, judge_checked, judge_unsolved
from twinrun.hunting.result import HuntResult
from twinrun.hunting.sites import Site
from twinrun.verdicts.judgement import Judgement
from twinrun.views.hunt import VIEW


@given(st.sets(st.integers(0, 31)), st.randoms())
def test_exactly_the_unwritten_words_follow_the_fill_among_random_and_look_alike_ones(unwritten, luck):
    def output(fill):
        written = [bytes([memory.FILLS[0]]) * 4 if word % 2 else luck.randbytes(4) for word in range(32)]
        return b"".join(bytes([fill]) * 4 if word in unwritten else written[word] for word in range(32))

    luck = random.Random(luck.getrandbits(32))
    runs = [memory.FilledRun(fill, "", {"save": output(fill)}) for fill in memory.FILLS[: memory.BATCH]]
    ranges = [re.findall("0x[0-9a-f]+", place.path) for place in memory.following_bytes(runs)]
    found = {byte for first, last in ranges for byte in range(int(first, 16), int(last, 16) + 1)}
    assert found == {4 * word + byte for word in unwritten for byte in range(4)}


def test_no_program_that_counts_its_runs_seems_to_follow_the_fill():
    for period in range(1, 9):
        for pattern in range(1 << period):
            results = [str(pattern >> number % period & 1) for number in range(len(memory.FILLS))]
            runs = [
                memory.FilledRun(fill, result, {}) for fill, result in zip(memory.FILLS, results, strict=True)
            ]
            assert not memory.result_follows(runs)
    assert memory.result_follows([memory.FilledRun(fill, str(fill), {}) for fill in memory.FILLS])


def drawing(*orders):
    return [
        Activity(draws={("game", "rand"): [Turn("game", int(n), "game+0x10") for n in order]})
        for order in orders
    ]


def test_threads_are_blamed_only_for_an_order_that_changes():
    assert threads.shared_generators(drawing("1212", "1122"))
    assert threads.shared_generators(drawing("1231", "12132"))
    assert not threads.shared_generators(drawing("1122", "2211"))  # Only their numbers differ.
    assert not threads.shared_generators(drawing("1122", "111222"))  # One follows the other, for longer.
    assert not threads.shared_generators(drawing("11", "111"))


def test_threads_that_do_the_same_are_known_to_race_by_the_lines_that_they_shuffle():
    runs = [Activity(writes={"logs\\out.txt": [Turn("game", 1, "a"), Turn("game", 2, "a")]})] * 2
    assert not threads.racing_writers(runs, ["files/out.txt"], [])
    assert threads.racing_writers(runs, ["files/out.txt"], ["files/out.txt"])
    assert not threads.racing_writers(runs, ["t.txt"], ["t.txt"])


def test_a_file_is_blamed_for_other_bytes_but_not_for_being_read_further_or_in_another_order():
    def kinds(*versions, name="data", writes=()):
        runs = [Activity(read={name: list(parts)}, writes=dict.fromkeys(writes)) for parts in versions]
        return [cause.kind for cause in files.changing_files(runs)]

    assert kinds("ab", "ac") == ["file"]
    assert kinds("ab", "ac", writes=["data"]) == ["state"]
    assert kinds("ab", "abc", "ba") == []
    assert kinds("a", "b", name="/dev/urandom") == []


def test_a_printed_number_is_an_address_only_if_it_moves_with_its_module():
    a, b = (
        AddressSpace([ModuleNote(name="game.exe", base=base, size=0x9000)])
        for base in ("0x400000", "0xa10000")
    )
    (cause,) = printed_addresses([Difference("stdout:line 1", "at 00401234", "at 00A11234")], a, b)
    assert "game.exe+0x1234" in cause.seen
    assert not printed_addresses([Difference("stdout:line 1", "00401234", "00a15678")], a, b)


CALLERS = [f"game+{offset:#x}" for offset in range(6)]
SITES = st.builds(Site, st.sampled_from(["time", "getpid", "srand"]), st.sampled_from(CALLERS))
OWN_RUN = "20270102-102750.099-probe-bare"


@given(
    st.lists(SITES, max_size=12),
    st.sets(SITES),
    st.sets(SITES),
    st.sets(SITES),
    st.sets(st.sampled_from(CALLERS), max_size=2),
)
def test_a_summary_gives_each_call_one_fate_and_never_rules_out_a_function_that_it_pins(
    sites, pinned, covered, refused, pinned_by_probe
):
    others = fates(
        sites,
        pinned=pinned,
        covered=covered,
        refused=dict.fromkeys(refused, "it breaks"),
        pinned_by_probe=pinned_by_probe,
    )
    listed = [*others.covered, *others.ruled_out, *others.not_pinned]
    assert sorted(map(str, listed)) == sorted(
        str(site) for site in set(sites) - pinned if site.caller not in pinned_by_probe
    )

    def inputs(some):
        return tuple(HuntInput(site.source, site.caller, site.source, {}, "clock", 1) for site in some)

    result = HuntResult(
        Judgement("reproducible-when-pinned", "", ""), (), inputs(pinned), ruled_out=inputs(others.ruled_out)
    )
    sections = VIEW.sections(result.json_form(), (), "terminal")
    (sentences,) = (section.blocks for section in sections if section.title == "The other calls")
    for sentence in sentences:
        for words in sentence.text.partition(": ")[2].split(", "):
            assert "other caller" in words or words.split()[0].rstrip(".") not in {
                site.source for site in pinned
            }


@given(
    st.sampled_from(["reproducible", "reproducible-when-pinned", "varies", "inconclusive"]),
    st.sampled_from([OWN_RUN, "an-older-run", None]),
    st.lists(st.sampled_from([OWN_RUN, "an-older-run"]), max_size=2),
    st.booleans(),
)
def test_a_hunt_never_cites_its_own_run_against_its_verdict_and_hides_no_other(
    verdict, cited, noted, found_pins
):
    reason = f"Today's runs agree, but the stored run {cited} has another result." if cited else "Runs agree."
    notes = tuple(f"The stored run {name} has another result." for name in noted)
    checked = in_the_hunts_words(Judgement(verdict, reason, "", notes), {OWN_RUN}, 6)
    judgement = judge_checked(checked, found_pins=found_pins, had_pins=False, command="twinrun check p.yaml")
    said = " ".join([judgement.reason, *checked.notes])
    assert judgement.verdict == verdict
    assert f"stored run {OWN_RUN}" not in said
    assert OWN_RUN not in said or verdict == "varies"
    assert said.count("an-older-run") == [cited, *noted].count("an-older-run")
    assert not (found_pins and "nothing to pin" in said)


def test_a_hunt_that_saw_no_cause_names_none():
    assert "did not show why" in judge_unsolved([], None, holds_addresses=True).reason
