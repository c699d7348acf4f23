"""An engine's trace against a real capture: the first departure, call sites, inlined draws and parts."""

import json
import random

import pytest

import twinrun
from support.programs import Lab
from twinrun.exports.reference import open_reference
from twinrun.formats.base import Difference

GAME = """
#include <stdint.h>
#include <stdio.h>
typedef struct { uint32_t mt[624]; int index; } Twister;
Twister world, sparks;
void seed(Twister *g, uint32_t value) {
    g->mt[0] = value, g->index = 624;
    for (int i = 1; i < 624; i++) g->mt[i] = 1812433253u * (g->mt[i - 1] ^ g->mt[i - 1] >> 30) + i;
}
static uint32_t unseen(Twister *g) {
    for (int i = 0; g->index == 624 && i < 624; i++) {
        uint32_t y = (g->mt[i] & 0x80000000u) | (g->mt[(i + 1) % 624] & 0x7fffffffu);
        g->mt[i] = g->mt[(i + 397) % 624] ^ y >> 1 ^ (y & 1 ? 0x9908b0dfu : 0);
    }
    g->index = g->index % 624 + 1;
    uint32_t y = g->mt[g->index - 1];
    y ^= y >> 11, y ^= y << 7 & 0x9d2c5680u, y ^= y << 15 & 0xefc60000u;
    return y ^ y >> 18;
}
uint32_t next(Twister *g) { return unseen(g); }
uint32_t below(Twister *g, uint32_t bound) {
    for (;;) { uint32_t value = next(g) & 7; if (value < bound) return value; }
}
void turn(Twister *g, int number) {
    next(g);
    for (uint32_t n = below(g, 5); n; n--) unseen(g);
    next(g);
    next(&sparks);
    unseen(g);
}
float report(int turns, const char *text) { return 0.1f; }
int main(void) {
    seed(&world, 7), seed(&sparks, 8);
    for (int i = 0; i < 10; i++) turn(&world, i);
    report(10, "over");
    puts("done");
}
"""
PROBE = """
hooks:
  report: {at: report, fields: {turns: arg0 as i32, text: {string: arg1}, raw: {bytes: arg1, size: 2}}}
generators:
  MT:
    algorithm: mt19937
    object: arg0
    state: 0
    index: 2496
    seed: {at: seed, value: arg1 as u32}
    objects: {world: world, sparks: sparks}
    draws:
      next: {at: next, words: 1, result: ret as u32}
      below: {at: below, bound: arg1 as u32, result: ret as u32}
    regions:
      turn: {at: turn, object: arg0, id: arg1 as u32}
"""
REPORT = {"hook": "report", "turns": 10, "text": "over", "raw": "6f76"}


def twister(seed):
    state = [seed]
    for i in range(1, 624):
        state.append((1812433253 * (state[-1] ^ state[-1] >> 30) + i) & 0xFFFFFFFF)
    generator = random.Random()
    generator.setstate((3, (*state, 624), None))
    return generator


def engine(bug=None, *, nested=False, inlined=True):
    """Return the lines that a reimplementation of the game writes, with a bug in its turn 6."""
    lines, objects = [], {"world": twister(7), "sparks": twister(8)}

    def draw(site, name="world", *, traced=True):
        value = objects[name].getrandbits(32)
        if traced:
            lines.append({"hook": "MT.next", "site": site, "object": name, "result": value})
        return value

    def below(bound, rejects):
        line = {"hook": "MT.below", "site": "count", "object": "world", "bound": bound}
        lines.append(line)
        words = 1
        while (value := draw("below", traced=nested) & 7) >= bound and rejects:
            words += 1
        line |= {"result": value % bound, "words": words}
        return value % bound

    for number in range(10):
        now = bug if number == 6 else None
        lines.append({"hook": "turn", "id": number})
        draw("open")
        if now == "extra":
            draw("open")
        count = below(6 if now == "bound" else 5, rejects=bug != "no rejection")
        for _ in range(count + (now == "extra inlined")):
            draw("star", traced=inlined)
        draw("open" if now == "site" or (bug, number) == ("first site", 0) else "close")
        if bug != "no sparks":
            draw("spark", "sparks")
        draw("close" if now == "inlined site" else "tail", traced=inlined)
    return [*lines, REPORT]


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("game"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TWINRUN_HOME", str(lab.folder / "home"))
        result = twinrun.run(lab.probe(PROBE, GAME), captures=lab.captures)
    assert result.faults == []
    return result.capture


def written(folder, lines):
    path = folder / "trace.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture
def compared(capture, tmp_path):
    return lambda lines, **options: twinrun.diff(capture.folder, written(tmp_path, lines), **options)


def without(lines, *keys):
    return [{key: value for key, value in line.items() if key not in keys} for line in lines]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("inlined", [False, True])
@pytest.mark.parametrize("left_out", [(), ("object",), ("object", "site")])
def test_a_correct_engine_matches_whichever_draws_it_traces(compared, nested, inlined, left_out):
    result = compared(without(engine(nested=nested, inlined=inlined), *left_out))
    assert (result.equal, result.differences, result.faults) == (True, (), ())
    assert any("no lines for them" in each for each in result.trace.not_compared) != inlined
    assert "the hook MT.seed (2 calls)" in result.trace.not_compared


def test_the_captures_own_events_are_a_trace(capture, compared):
    result = compared(event.as_json() for event in twinrun.events(capture))
    assert result.equal
    assert result.trace.events_compared == sum(capture.calls.values())


@pytest.mark.parametrize("bug", ["extra", "bound", "site", "extra inlined", "inlined site"])
def test_a_bug_departs_in_its_own_turn(compared, bug):
    lines, right = engine(bug), engine()
    cause = next(at for at, (ours, theirs) in enumerate(zip(lines, right, strict=False)) if ours != theirs)
    result = compared(lines)
    assert result.exit_status == 1
    assert result.trace.first.b["line"] == cause + 1
    assert result.differences[0].path == result.trace.first.path


def test_a_draw_by_the_wrong_site_is_caught_though_its_value_is_right(compared):
    first = compared(engine("site")).trace.first
    assert first.fields == ("site",)
    assert first.a["result"] == first.b["result"]
    assert (first.position.object, first.position.from_seeding) == ("world", True)
    expected = twister(7)
    assert [expected.getrandbits(32) for _ in range(first.position.words + 1)][-1] == first.a["result"]
    assert len(first.before) == 5


def test_a_site_that_is_wrong_at_its_first_use_is_blamed_there(compared):
    lines = engine()
    lines[1]["site"] = "close"
    assert compared(lines).trace.first.b["line"] == 2


def test_a_missing_rejection_loop_departs_at_the_first_rejection(compared):
    lines = engine("no rejection")
    cause = next(at for at, (ours, theirs) in enumerate(zip(lines, engine(), strict=False)) if ours != theirs)
    first = compared(lines).trace.first
    assert (first.b["line"], first.fields[-1]) == (cause + 1, "words")


def test_given_sites_allow_one_name_for_two_callers_and_refuse_another_caller(compared):
    sites = compared(engine()).trace.sites
    assert sites["star"] == ["inlined"]
    merged = [line | {"site": "open"} if line.get("site") == "close" else line for line in engine()]
    assert not compared(merged).equal
    assert compared(merged, sites={"open": sites["open"] + sites["close"]}).equal
    first = compared(engine(), sites={"open": sites["close"][0]}).trace.first
    assert (first.path, first.b["line"]) == ("events/MT.next[0]/site", 2)


def test_what_an_engine_lacks_does_not_hide_what_it_has(compared):
    result = compared(engine("no sparks"))
    parts = {(part.kind, part.name): part.first for part in result.trace.parts}
    assert result.trace.first.agreed == 4
    assert parts["generator", "world"] is None
    assert parts["generator", "sparks"].agreed == 0
    assert parts["hook", "MT.below"] is parts["hook", "turn"] is parts["hook", "report"] is None
    assert parts["region", "turn"].agreed == 4


@pytest.mark.parametrize("inlined", [False, True])
def test_no_cut_trace_agrees(compared, inlined):
    lines = engine(inlined=inlined)
    for size in (0, 1, 2, 3, 20, len(lines) - 2, len(lines) - 1):
        assert compared(lines[:size]).exit_status == 1, size


def test_a_missing_or_extra_inlined_draw_at_the_very_end_departs(compared):
    lines, hooks = engine()[:-1], ["MT.next", "MT.below", "turn"]
    assert compared(lines, hooks=hooks).equal
    assert compared(lines[:-1], hooks=hooks).trace.first.path == "events/world/inlined"
    assert compared([*lines, lines[-1]], hooks=hooks).exit_status == 1


@pytest.mark.parametrize(("change", "path"), [(-1, "events/world/inlined"), (1, "events/order[")])
def test_a_wrong_draw_at_the_end_of_a_region_comes_before_what_the_region_returns(compared, change, path):
    lines, hooks = engine()[:-1], ["MT.next", "MT.below", "turn"]
    last_turn = next(line for line in lines if line.get("id") == 9)
    last_turn["counter_after"] = -1
    assert compared(lines, hooks=hooks).trace.first.path == "events/turn[9]/counter_after"
    changed = lines[:-1] if change < 0 else [*lines, lines[-1]]
    found = compared(changed, hooks=hooks).trace
    assert found.first.path.startswith(path)
    assert {part.first.path for part in found.parts if part.name == "turn"} == {
        "events/turn[9]/counter_after"
    }


def test_a_region_by_itself_has_its_inlined_draws(compared):
    (region,) = (part for part in compared(engine("inlined site")).trace.parts if part.kind == "region")
    assert region.first.path == "events/MT.next/inlined/site"


def test_half_a_last_line_never_agrees(capture, tmp_path):
    path = written(tmp_path, engine())
    path.write_text(path.read_text() + '{"hook": "MT.ne')
    assert [each.path for each in twinrun.diff(capture.folder, path).differences] == ["events/end"]


def test_a_hook_that_is_asked_for_must_be_in_the_trace(compared):
    assert compared(engine(), hooks=["MT.seed", "turn"]).trace.first.path == "events/order[0]"


def test_the_position_and_the_words_of_a_draw_can_be_given(compared):
    lines = engine()
    lines[1] |= {"position": 0, "words": 1}
    assert compared(lines).equal
    lines[2] |= {"position": 2}
    assert compared(lines).differences[0] == Difference("events/MT.below[0]/position", "1", "2")


@pytest.mark.parametrize(
    "wrong", [{"turns": 10.0}, {"turns": "10"}, {"text": "Over"}, {"raw": "6f"}, {"turns": None}]
)
def test_values_are_compared_by_type_and_bits(compared, wrong):
    assert compared([*engine()[:-1], REPORT | wrong]).differences[0].path == f"events/report[0]/{min(wrong)}"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('{"hook": "trun"}\n', r"trace.jsonl:3: the capture has no hook 'trun'.*\s.*'turn'"),
        ('{"hook": "turn", "di": 1}\n', "trace.jsonl:3: turn has no field 'di'"),
        ('{"id": 1}\n', "trace.jsonl:3: the line is not an object with the key `hook`"),
        ("[1]\n", "not an object"),
        ('{"hook": ["turn"]}\n', "has no hook"),
        ('{"hook": "turn", "site": {}}\n', "`site` is neither"),
        ('{"hook": "MT.next", "words": -1}\n', "trace.jsonl:3: `words` is not a count"),
        pytest.param('{"hook": "turn", "id": ' + "[" * 700 + "]" * 700 + "}\n", "too deeply", id="deep"),
        ("turn 1\n", "trace.jsonl:3: the line is not JSON"),
    ],
)
def test_a_misspelt_trace_is_refused_with_its_line(capture, tmp_path, text, error):
    path = tmp_path / "trace.jsonl"
    path.write_text('\ufeff{"hook": "MT.seed"}\r\n\r\n' + text, "utf-8")
    with pytest.raises(twinrun.UsageError, match=error):
        twinrun.diff(capture.folder, path)


def test_any_one_edit_of_a_correct_trace_departs_no_earlier_than_the_edit(compared):
    draw = random.Random(3)
    for _ in range(60):
        lines = engine(inlined=False)
        at = draw.randrange(len(lines) - 1)
        match draw.choice(["drop", "repeat", "swap"]):
            case "drop":
                del lines[at]
            case "repeat":
                lines.insert(at, lines[at])
            case "swap":
                lines[at : at + 2] = lines[at + 1], lines[at]
        assert compared(lines).trace.first.agreed in (at, at + 1)


def test_the_command_shows_both_sites_and_the_generators_position(lab, capture):
    path = written(lab.folder, engine("site"))
    text = lab.cli("diff", capture.folder, path, status=1).stdout
    for part in (
        "First departure, in site of MT.next",
        "MT.next from open",
        "words since its seeding",
        "region turn",
    ):
        assert part in text
    found = lab.json("diff", capture.folder, path, "--site", "tail=inlined", "--hook", "MT.next", status=1)
    assert found["first_divergence"]["b"]["site"] == "open"


def test_the_assertions_account_for_inlined_draws(capture, tmp_path):
    reference = open_reference(capture.folder)
    for bug in (None, "extra inlined"):
        lines = engine(bug, nested=True)
        calls = [line for line in lines if line["hook"] == "MT.next"]
        if bug:
            with pytest.raises(AssertionError, match=r"MT.next\[\d+\].site: .* and yours star"):
                reference.assert_events("MT.next", calls)
            with pytest.raises(AssertionError, match="First departure"):
                reference.assert_trace(written(tmp_path, lines))
        else:
            reference.assert_events("MT.next", calls)
            reference.assert_trace(written(tmp_path, lines))
