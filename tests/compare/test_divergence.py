import shutil

import pytest

import twinrun
from support.generators import declaring
from support.programs import CONFIGS, compiled
from twinrun.captures.log import EventLog
from twinrun.compare.captures import compare_events
from twinrun.compare.events import differing_fields

PROGRAM = """
    #include <pthread.h>
    int table[2];
    void f(int x) {}
    void g(int x) {}
    void point(void *p) {}
    int outer(int x) { f(x); return x; }
    static void *work(void *n) {
        long id = (long)n;
        for (int i = 0; i < 40000; i++) {
            f(id == 2 && i == 39000 && strchr(getenv("DO"), '!') ? -1 : id * 100000 + i);
            if (i % 7 == 0) g(id);
        }
        return NULL;
    }
    int main() {
        pthread_t threads[3];
        for (char *c = getenv("DO"); *c; c++) switch (*c) {
            case 'f': f(1); break;
            case 'g': g(1); break;
            case '1': case '2': outer(*c - '0'); break;
            case 'h': case 'H': case 's': case 'S': case 'n':
                point(*c == 'h' ? malloc(8) : *c == 'H' ? malloc(1 << 20) : *c == 'n' ? NULL : table + (*c == 'S'));
                break;
            case 'P': case 'R':
                for (long i = 0; i < 3; i++) {
                    pthread_create(threads + i, NULL, work, (void *)(*c == 'P' ? i : 2 - i));
                    if (*c == 'R') pthread_join(threads[i], NULL);
                }
                for (int i = 0; i < 3 && *c == 'P'; i++) pthread_join(threads[i], NULL);
        }
        puts("done");
    }
"""
HOOKS = """
  f: {at: f, fields: {x: arg0 as i32}}
  g: {at: g, fields: {x: arg0}}
  outer: {at: outer, fields: {result: ret}}
  point: {at: point, fields: {p: arg0 as ptr}}
"""


def taken(lab, script, hooks=HOOKS):
    return twinrun.run(lab.probe(f"env: {{DO: '{script}'}}\nhooks:{hooks}", PROGRAM)).capture


def compared(lab, a, b):
    return compare_events(taken(lab, a), taken(lab, b))


def test_the_same_calls_in_another_order_are_a_divergence(lab):
    a, b = taken(lab, "ffgf"), taken(lab, "fgff")
    first = compare_events(a, b).details["first_divergence"]
    assert [(first[side]["hook"], first[side]["seq"]) for side in "ab"] == [("f", 1), ("g", 1)]
    assert [each["seq"] for each in first["before"]] == [0]
    assert [(each.hook, each.field) for each in differing_fields(EventLog(a), EventLog(b))] == [
        ("calls", "order")
    ]


def test_a_capture_that_only_goes_on_longer_differs(lab):
    first = compared(lab, "fg", "fgf").details["first_divergence"]
    assert (first["a"], first["b"]["seq"]) == (None, 2)


def test_an_inner_call_diverges_before_the_result_of_the_outer_one(lab):
    found = compared(lab, "f1", "f2")
    assert [each.path for each in found.differences] == ["events/f[1]/x", "events/outer[0]/result"]


@pytest.mark.parametrize(("a", "b", "equal"), [("hs", "Hs", True), ("s", "S", False), ("h", "n", False)])
def test_pointers_compare_as_module_and_offset(lab, a, b, equal):
    assert (not compared(lab, a, b).differences) == equal


def test_threads_may_interleave_and_be_numbered_differently(lab):
    a = taken(lab, "P")
    same, changed = compare_events(a, taken(lab, "R")), compare_events(a, taken(lab, "R!"))
    assert (same.differences, same.details["events_compared"]) == ((), sum(a.calls.values()))
    first = changed.details["first_divergence"]
    assert (first["a"]["x"], first["b"]["x"], first["before"][-1]["x"]) == (239000, -1, 238999)
    assert "f.x: 119,999 of 120,000 samples exact, largest difference 239,001." in changed.notes


def test_what_only_one_probe_records_is_named_and_shifts_nothing(lab):
    found = compare_events(
        taken(lab, "gfgf"), taken(lab, "gfgf", " {f: {at: f, fields: {x: arg0, y: arg0}}}")
    )
    assert not found.differences
    assert {"the hook g (only in a)", "f.x (its types differ)", "f.y (only in b)"} < set(
        found.details["not_compared"]
    )


def test_captures_with_no_hook_in_common_are_not_equal(lab):
    a, b = taken(lab, "fg", " {f: f}"), taken(lab, "fg", " {g: g}")
    assert "no hook in common" in lab.cli("diff", a.folder, b.folder, status=3).stdout


def test_values_that_neither_could_read_are_not_exact_samples(lab):
    hooks = " {f: {at: f, fields: {x: f32(arg0)}}}"
    found = compare_events(taken(lab, "ff", hooks), taken(lab, "ff", hooks))
    assert "f.x: 0 of 2 samples exact." in found.notes
    assert found.details["not_compared"] == ["f.x (missing or cut short in 2 calls of both)"]


def test_diff_names_the_generator_whose_seed_was_changed(lab):
    seeding = (
        "{at: StrategyApp_LoadGame, call: {function: RNG_Seed, this: g_GlobalRNG, args: [7], when: entry}}"
    )
    probe = declaring(
        lab, more=f"hooks: {{RNG.seed: {{only: {{caller: StrategyClient_SeedReturn}}}}, fix: {seeding}}}"
    )
    a, b = (
        lab.json("run", probe, "--arm", "pin", "--seeds", f"RunAI:32=1,496=2,512={seed}")["captures"][0]
        for seed in (3, 4)
    )
    first = lab.json("diff", a, b, status=1)["first_divergence"]
    assert (first["a"]["hook"], first["a"]["net_id"], first["fields"]) == ("RunAI", 512, ["seed"])
    assert [each["name"] for each in first["out_of_step"]] == ["client[512]"]


def laps(lab, sparks):
    shutil.copytree(CONFIGS / "fixed-step", lab.folder, dirs_exist_ok=True)
    shutil.copy(compiled((lab.folder / "lap.c").read_text()), lab.folder / "lap")
    return [
        lab.json("run", f"lap-{fps}.yaml", "--set", f"sparks={sparks}")["captures"][0] for fps in (30, 144)
    ]


def test_a_frame_loop_that_draws_on_the_simulations_generator_is_named(lab):
    a, b = laps(lab, "shared")
    found = lab.json("diff", a, b, status=1)
    sites = [lab.json("ledger", each)["accounts"][0]["sites"] for each in (a, b)]
    assert [[site["calls"] for site in each] for each in sites] == [[600, 91], [600, 433]]
    (wrong,) = found["first_divergence"]["out_of_step"]
    assert wrong["name"] == "simulation"
    assert wrong["reason"].endswith(f"b calls next from {sites[1][1]['caller']} in draw_sparks")
    positions = [[event.fields["position"] for event in twinrun.events(each, ["step"])] for each in (a, b)]
    apart = [max(abs(x - y) for x, y in zip(*pair, strict=True)) for pair in zip(*positions, strict=True)]
    assert found["samples"] == [
        {"hook": "step", "field": "position", "exact": 240, "samples": 600, "largest_difference": max(apart)}
    ]


def test_with_a_generator_of_its_own_the_frame_loop_leaves_the_lap_exact(lab):
    printed = lab.cli("diff", *laps(lab, "own"), status=1).stdout
    assert "step.position: 600 of 600 samples exact, largest difference 0." in printed
    assert "Out of step: simulation" not in printed
