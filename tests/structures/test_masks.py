"""A program whose bytes the test chooses, so that chance can be staged."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinrun
from twinrun import UsageError
from twinrun.captures.walks import WalkReader
from twinrun.structures.elements import Comparer, LooseBytes, WalkPath
from twinrun.structures.learn_mask import mask
from twinrun.structures.masks import mask_text, read_mask, runs_of

SOURCE = r"""
__attribute__((noinline)) void look(void *at) { __asm__ volatile("nop; nop; nop; nop" :: "r"(at) : "memory"); }
int main(int argc, char **argv) {
    struct { unsigned char bytes[16]; void *pointer; } item = {{0}, argv[2][0] == 'm' ? (void *)main : (void *)look};
    for (int i = 0; i < 16; i++) sscanf(argv[1] + 2 * i, "%2hhx", &item.bytes[i]);
    look(&item);
    puts(argv[3]);
}
"""
PROBE = """
command: [./program, "${bytes}", "${pointer}", "${output}"]
inputs: [program]
vars: {bytes: '', pointer: main, output: same, words: 6}
hooks:
  look: {at: look, fields: {item: {type: Item, walk: {start: arg0, compiler: 2010, size: 24, words: "${words}"}}}}
layouts:
  Item:
    partial: true
    fields: {gate: bool, value: {type: u32, when: gate}, junk: {type: u32, noise: true}}
"""
ITEM = "look[0]/item"


@pytest.fixture
def run(lab):
    lab.probe("", SOURCE)
    probe = lab.write("probe.yaml", PROBE)
    return lambda data, **more: (
        twinrun.run(probe, variables={"bytes": data.replace(" ", ""), **more}).capture.folder
    )


def paths(a, b, **options):
    return [each.path.removeprefix(f"events/{ITEM}/") for each in twinrun.diff(a, b, **options).differences]


def test_a_byte_that_matches_by_chance_is_masked_with_its_word_only_where_a_layout_knows_it_is_no_data(run):
    a, b = run("01 aabbcc 07000000 10203040 aa05bb00"), run("01 11bb33 07000000 11203040 1105ee00")
    learned = mask([a, b], write="mask.yaml")
    assert learned.as_json()["mask"] == {
        "look[*]/item": ["0x01-0x03", "0x08-0x0b"],
        f"{ITEM} with gate": ["0x0c", "0x0e"],
    }
    assert learned.expected_misses == 2 / 256
    same = twinrun.diff(a, run("01 998877 07000000 ffffffff 0005ff00"), mask="mask.yaml")
    assert same.equal
    assert (same.details["walks"]["masked_bytes"], same.details["walks"]["masked_bytes_without_layout"]) == (
        9,
        2,
    )
    assert paths(a, run("01 aabbcc 07000000 10203040 aa06bb00"), mask="mask.yaml") == ["+0x0d"]


def test_garbage_behind_a_clear_gate_hides_nothing_once_the_gate_is_set(run):
    mask(
        [run("00000000 11111111 00000000 11111111"), run("00000000 22222222 00000000 22222222")],
        write="mask.yaml",
    )
    a, b = run("01000000 11111111 00000000 11111111"), run("01000000 22222222 00000000 22222222")
    assert paths(a, b, mask="mask.yaml") == ["value", "+0x0c"]


def test_no_mask_hides_a_named_field_even_if_it_varies_among_runs_that_agree(lab, run):
    a, b = run("01000000 07000000" + "00" * 8), run("01000000 09000000" + "00" * 8)
    found = lab.json("mask", a, b, status=1)
    assert (found["mask"], found["unmasked"]) == ({}, [{"path": f"{ITEM}/value", "a": "7", "b": "9"}])
    greedy = lab.write("all.yaml", f"mask: {{'look[*]/item': 0-0xff, '{ITEM} with gate': 0-0xff}}")
    assert paths(a, b, mask=greedy) == ["value"]


def test_a_pointer_into_a_module_compares_as_module_plus_offset(run):
    a, b, other = run("00" * 16), run("00" * 16), run("00" * 16, pointer="look")
    assert twinrun.diff(a, b).equal
    (found,) = twinrun.diff(a, other).differences
    assert (found.path, found.a[:10], found.b[:10]) == (f"events/{ITEM}/+0x10", "program+0x", "program+0x")


def test_a_mask_is_learned_only_from_two_runs_that_agree_and_were_recorded_alike(lab, run):
    a, narrow = run("00" * 16), run("00" * 16, words="2")
    for others, cause in [
        ([], "at least two"),
        ([a], "each named once"),
        ([run("11" * 16, output="other")], "different outputs"),
        ([narrow], "did not record look.item alike"),
    ]:
        with pytest.raises(UsageError, match=cause):
            mask([a, *others], write="mask.yaml")
    assert not (lab.folder / "mask.yaml").exists()
    assert twinrun.diff(a, narrow).exit_status == 3


@pytest.mark.parametrize("span", ["010", "9-3", "0x1-", "0-0x100000", "{a: b}"])
def test_a_doubtful_range_in_a_mask_is_refused(lab, span):
    with pytest.raises(UsageError, match=r"mask.yaml:2"):
        read_mask(lab.write("mask.yaml", f"mask:\n  x: [{span}]"))


@given(st.dictionaries(st.text("ab[*]/= :#\"'\\", min_size=1), st.sets(st.integers(0, 300), min_size=1)))
def test_a_written_mask_reads_back_the_same(tmp_path_factory, offsets):
    written = {place: runs_of(each) for place, each in offsets.items()}
    path = tmp_path_factory.getbasetemp() / "mask.yaml"
    path.write_text(mask_text(written, dict.fromkeys(written, "why"), ["a", "b"]))
    assert {place: {at for run in runs for at in run} for place, runs in read_mask(path).items()} == offsets


SLOTS = st.fixed_dictionaries(
    {"type": st.sampled_from(["bool", "u8", "i16", "u32", "f32", "f64", "i64", "Inner"])},
    optional={"at": st.integers(0, 40), "count": st.integers(1, 3), "unknown": st.booleans()},
)


@given(st.lists(SLOTS, max_size=6), st.binary(min_size=1, max_size=48), st.integers(0, 383))
def test_under_any_layout_a_flipped_bit_is_seen_and_equal_bytes_are_equal(slots, data, bit):
    layouts = {
        "Outer": {"fields": {f"f{number}": slot for number, slot in enumerate(slots)}},
        "Inner": {"fields": {"a": "bool", "b": "f32"}},
    }
    capture = SimpleNamespace(
        folder="", request=SimpleNamespace(probe=SimpleNamespace(declares={"layouts": layouts}))
    )
    notes = SimpleNamespace(pointer_size=4, module_at=lambda _: None)
    read = WalkReader(
        capture, {"type": "Outer", "walk": {"compiler": "2010", "words": 12, "deep": True}}, notes
    )

    def differs(*sides):
        nodes = (
            {"kind": "object", "size": None, "elements": [{"bytes": x.hex(), "members": []}]} for x in sides
        )
        found = Comparer(notes, notes).values(
            *(read(json.dumps(node))["value"] for node in nodes), WalkPath("", "")
        )
        return any(each.differing if isinstance(each, LooseBytes) else True for each in found)

    flipped = (int.from_bytes(data, "little") ^ 1 << bit % (8 * len(data))).to_bytes(len(data), "little")
    assert differs(data, flipped)
    assert not differs(data, data)


def test_numbers_that_look_like_a_string_still_have_all_their_bytes_compared(lab):
    source = (
        SOURCE.partition("int main")[0]
        + 'int main(int n, char **v) { look((size_t[]){0, atoi(v[1]), 0, 15}); puts("same"); }'
    )
    lab.probe("", source)
    probe = lab.write(
        "probe.yaml",
        PROBE.partition("layouts:")[0].replace("size: 24", "size: 32").replace("words: 6", "words: 8"),
    )
    a, b = (twinrun.run(probe, variables={"bytes": number}).capture for number in "12")
    assert next(twinrun.events(a)).fields["item"]["value"]["+0x00"] == ""
    assert paths(a.folder, b.folder) == ["+0x08"]
