"""What a probe leaves out of its outputs, where buffers differ, and single calls as values."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.saves import pack
from twinrun import diff, run
from twinrun.captures.left_out import Rules, kept_of, rules_for
from twinrun.compare.files import compare_contents
from twinrun.compare.values import ABSENT, read_value
from twinrun.formats.json_blanks import without_leaves
from twinrun.probe.outcomes.values import ValueSpec

KEYS = st.sampled_from(["a", "b", 'q"{', "x/y"])
DOCUMENTS = st.recursive(
    st.none() | st.integers(-2, 2) | st.sampled_from(["", "]", '\\"', "a:,"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)


def blanked(node, steps):
    if not steps:
        return "(left out)"
    first, *rest = steps
    if isinstance(node, dict):
        return {key: blanked(item, rest) if first in (key, "*") else item for key, item in node.items()}
    if isinstance(node, list):
        return [blanked(item, rest) if first in (str(at), "*") else item for at, item in enumerate(node)]
    return node


def leaves(node):
    if isinstance(node, dict):
        return sum(map(leaves, node.values()))
    return sum(map(leaves, node)) if isinstance(node, list) else 1


@given(
    DOCUMENTS,
    st.lists(KEYS | st.sampled_from(["*", "0", "1"]), min_size=1, max_size=3),
    st.sampled_from([None, 1]),
)
def test_only_the_declared_leaves_of_json_change_and_all_are_counted(document, steps, indent):
    path = "".join(f"/{step.replace('/', '~1')}" for step in steps)
    found = without_leaves(json.dumps(document, indent=indent).encode(), [path])
    expected = json.dumps(blanked(document, steps), indent=indent)
    assert found.content.decode() == expected
    assert found.left_out + found.kept == leaves(document)
    assert found.kept == leaves(json.loads(expected)) - expected.count("(left out)")


@pytest.mark.parametrize(
    ("content", "rules", "kept", "amount"),
    [
        (b"a\ntook 3 ms\nb\n", Rules(("took * ms",), ()), b"a\nb\n", "1 of 3 lines"),
        (b"ms, took\n", Rules(("took * ms",), ()), b"ms, took\n", ""),
        (
            b'{"t":1,"v":2}\n{"t":3}\n',
            Rules((), ("/t",)),
            b'{"t":"(left out)","v":2}\n{"t":"(left out)"}\n',
            "2 of 3 leaves",
        ),
        (b'{"v": 2, "t": [1, ', Rules((), ("/t",)), b'{"v": 2, "t": [1, ', ""),
        (b"\0\1took\2\n\3", Rules(("took",), ()), b"\0\1took\2\n\3", ""),
    ],
)
def test_a_rule_takes_only_what_it_names_and_nothing_from_a_file_that_it_cannot_read(
    tmp_path, content, rules, kept, amount
):
    (tmp_path / "out").write_bytes(content)
    found = kept_of(tmp_path / "out", rules)
    assert (found.content.stored, str(found.left_out)) == (kept, amount)


def test_a_rule_is_about_the_outputs_that_its_whole_name_matches():
    rules = [{"file": "saves/*.json", "lines": ["a"], "leaves": []}]
    names = ["saves/1.json", "saves/1.json.bak", "old/saves/1.json"]
    assert [bool(rules_for(name, rules)) for name in names] == [True, False, False]


def test_a_diff_passes_over_what_is_left_out_says_how_much_and_keeps_the_numbers_of_lines(lab):
    probe = lab.probe("""
        vars: {last: x}
        command: [sh, -c, 'echo pid $$$$; echo same; echo ${last}']
        leave_out: {lines: pid}
    """)
    a, b, other = (run(probe, variables={"last": last}).capture.folder for last in "xxy")
    said = lab.cli("diff", a, b).stdout
    assert "Left out of the comparison: 1 of 3 lines of stdout." in said
    assert "Equal in what was compared." in said
    assert [place.path for place in diff(a, other).differences] == ["stdout:line 3"]


@pytest.mark.parametrize("rule", ["{lines: time}", "{leaves: /time}", "{leaves: /*}"])
def test_leaving_out_everything_is_not_agreement(lab, rule):
    probe = lab.probe(f"""command: [echo, '{{"time": [1, 2]}}']\nleave_out: {rule}""")
    found = lab.json("check", probe, status=3)
    assert "`leave_out` leaves nothing of any output to compare" in found["reason"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("leave_out: {lines: '*'}", "would leave out every line"),
        ("leave_out: {leaves: time}", "is not the path of a leaf"),
        ("leave_out: {file: stdout}", "give exactly one of lines, leaves"),
        ("outputs: [{events: [drwa]}]\nhooks: {draw: puts}", "no hook 'drwa'"),
        ("outputs: [{events: []}]", "outputs"),
        ("outputs: [{events: draw, mask: m.yaml}]\nhooks: {draw: puts}", "these hooks have none"),
        (
            "outputs: [{events: draw}]\nhooks: {draw: puts}\ncontrol: {command: [date]}",
            "`outputs` of its own",
        ),
        ("sweep: {outcome: {x: 'draw[latest].value'}}", "names no call"),
    ],
)
def test_a_wrong_key_is_refused_with_its_line(lab, keys, said):
    error = lab.cli("check", lab.probe(f"command: [echo]\n{keys}"), status=2).stderr
    assert said in " ".join(error.split())
    assert "probe.yaml:" in error


MAP = """
    unsigned char map[4096];
    __attribute__((noinline)) void tick(int turn, int odd) { __asm__ volatile(""); }
    int main(int count, char **words) {
        for (int turn = 0; turn < 12000; turn++) {
            if (turn == 5 && count > 1) map[0x7f1] = map[0x7f2] = map[0xa00] = 9;
            tick(turn, turn % 2);
        }
        puts("done");
    }
"""


def test_a_buffer_that_differs_is_given_by_offset_and_count(lab):
    hooks = "tick: step\nhooks: {step: {at: tick, only: {arg0: 7}, fields: {map: {bytes: map, size: 4096}}}}"
    probe = lab.probe(hooks, MAP)
    a = run(probe).capture.folder
    probe.write_text(probe.read_text().replace("[./program]", "[./program, more]"))
    found = diff(a, run(probe).capture.folder)
    assert "events/step[0]/map differs in 3 of 4,096 bytes, from offset 0x7f1 to 0xa00." in found.notes
    assert found.differences[0].b.startswith("at 0x7f1: 09 09 00")
    (buffer,) = found.details["buffers"]
    assert (buffer["offset"], buffer["count"]) == (0x7F1, 3)


def test_the_last_or_the_nth_of_very_many_calls_is_a_value(lab):
    capture = run(lab.probe("hooks: {step: {at: tick, fields: {turn: arg0, odd: arg1}}}", MAP)).capture
    even = {"hook": "step", "field": "turn", "where": {"odd": "0"}}
    for written, expected in [
        ("step[99].turn", 99),
        ("step[last].turn", 11999),
        ("step[-2].turn", 11998),
        ("step[12000].turn", ABSENT),
        ("step[-12001].turn", ABSENT),
        (even | {"call": "3"}, 6),
        (even | {"call": "last"}, 11998),
        (even | {"call": "-6001"}, ABSENT),
    ]:
        assert read_value(capture, ValueSpec.model_validate(written)) == expected


def test_leaves_and_frames_of_a_save_are_left_out_and_the_others_still_count(tmp_path):
    def kept(stamp, turn, paths=("/Stamp", "/Sim/Clock")):
        clock = [("Seconds", len(stamp)), ("Date", stamp)]
        (tmp_path / "save").write_bytes(pack([("Stamp", stamp), ("Sim", [("Clock", clock), ("Turn", turn)])]))
        return kept_of(tmp_path / "save", Rules((), paths))

    first, later, other = kept("Monday", 1), kept("A Wednesday", 1), kept("Monday", 2)
    assert first.content.stored == later.content.stored != other.content.stored
    assert (str(first.left_out), first.left_out.is_everything) == ("3 of 4 leaves", False)
    assert [place.path for place in compare_contents(later.content, other.content).differences] == [
        "/Sim/Turn"
    ]
    assert kept("Monday", 1, ("/*",)).left_out.is_everything
