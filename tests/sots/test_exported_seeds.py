"""An exported seed is the one that the generator got, whichever hook pinned it."""

import io

import pytest
import yaml

import twinrun
from support.sots import SOTS, lay_sots
from twinrun.captures.capture import open_capture
from twinrun.errors import UsageError
from twinrun.exports.reference import open_reference
from twinrun.probe.load import load_probe

PROBES = sorted(
    path.name
    for path in SOTS.glob("*.yaml")
    if "description" in (yaml.safe_load(path.read_text("utf-8")) or {})
)
WITHOUT_SEEDS = {"control.yaml", "varying.yaml", "who-seeds-global.yaml"}
SEEDS = {32: 0x11, 496: 0x22, 512: 0x33}


def exported(capture, **options):
    file = io.BytesIO()
    twinrun.export(capture, file, **options)
    return file.getvalue().decode()


@pytest.mark.parametrize("probe", PROBES)
def test_replaying_the_export_of_each_shipped_probe_reproduces_the_save(lab, probe):
    lay_sots(lab)
    variables = {}
    if probe == "pin-seed-all.yaml":
        variables["unidentified_caller"] = list(twinrun.events(twinrun.run("log-seeds.yaml").capture))[
            1
        ].caller
    if any(hook.pin for hook in load_probe(probe, variables).spec.hooks.values()):
        capture = open_capture(twinrun.sweep(probe, [5], variables=variables).captures[0])
    else:
        capture = twinrun.run(probe).capture
    if probe in WITHOUT_SEEDS:
        with pytest.raises(UsageError, match="no seeds"):
            exported(capture, format="ai-seed")
        return
    _, seeds = exported(capture, format="ai-seed").split()
    replay = "pin-runai-control.yaml" if "control" in probe else "pin-runai.yaml"
    replayed = twinrun.run(replay, seeds=[seeds])
    assert (replayed.faults, replayed.capture.outputs) == ([], capture.outputs)


def test_json_templates_and_the_api_all_give_the_seeds_of_a_later_pin(lab):
    lay_sots(lab)
    capture = twinrun.run("pin-seed.yaml", seeds=["0x11,0x22,0x33"]).capture
    handed = [each.fields["seed"] for each in twinrun.events(capture, ["RunAI"])]
    assert twinrun.export_document(capture)["seeds"] == [
        {"key": key, "seed": seed, "observed": observed, "pinned": True}
        for (key, seed), observed in zip(SEEDS.items(), handed, strict=True)
    ]
    template = lab.write("seeds.j2", "{{ pinned }} {{ seed_list }}")
    assert exported(capture, template=template) == "True 32=0x00000011,496=0x00000022,512=0x00000033"
    reference = open_reference(capture.folder)
    assert reference.seeds_by("net_id") == reference.seeds_by("net_id", "RunAI") == SEEDS
    assert reference.seeds("RunAI") == list(SEEDS.values())


HANDED_ON = """
__attribute__((noinline)) void Seed(unsigned s) { printf("%x\\n", s); }
__attribute__((noinline)) void RunAI(int id, unsigned s) { __asm__ volatile("" :: "r"(id), "r"(s)); }
void (*volatile seed)(unsigned) = Seed;
void (*volatile run)(int, unsigned) = RunAI;
int main(void) { BODY }
"""
HOOKS = """
hooks:
  Seed: {at: Seed, fields: {seed: arg0}, pin: seed}
  RunAI: {at: RunAI, fields: {id: arg0, seed: arg1}}
"""


@pytest.mark.parametrize(
    ("body", "seeds"),
    [
        ("run(1, 7), seed(7), run(2, 7), seed(7);", "1=0x0000000a,2=0x0000000b"),
        ("run(1, 7), run(2, 8), seed(8), seed(7);", "1=0x0000000b,2=0x0000000a"),
        ("run(1, 7), run(2, 7), seed(7), seed(7);", "1=0x0000000a,2=0x0000000b"),
        ("seed(7), run(1, 7), seed(7);", "1=0x0000000b"),
    ],
)
def test_a_seed_is_followed_to_its_own_call_when_values_repeat_or_come_late(lab, body, seeds):
    capture = twinrun.run(lab.probe(HOOKS, HANDED_ON.replace("BODY", body)), seeds=["0xa,0xb"]).capture
    assert twinrun.export_document(capture)["seed_list"] == seeds


@pytest.mark.parametrize(
    ("body", "seeds"),
    [
        ("run(1, 7), seed(8);", "0xa"),
        ("run(1, 7), seed(8), run(2, 9);", "0xa"),
        ("run(1, 7), run(2, 9), seed(8);", "0xa"),
        ("run(0, 7), seed(7), run(1, 9), seed(10);", "0xa,0xb"),
    ],
)
def test_a_seed_that_is_changed_on_its_way_to_the_pin_is_not_exported(lab, body, seeds):
    probe = lab.probe(HOOKS, HANDED_ON.replace("BODY", body))
    with pytest.raises(UsageError, match="was not handed its seed"):
        exported(twinrun.run(probe, seeds=[seeds]).capture, format="ai-seed")


def test_a_pin_that_seeds_something_else_at_each_load_does_not_stop_the_export(lab):
    body = "seed(1), run(1, 7), run(2, 8), seed(1), run(1, 5), run(2, 6);"
    capture = twinrun.run(lab.probe(HOOKS, HANDED_ON.replace("BODY", body)), seeds=["0xa,0xb"]).capture
    assert twinrun.export_document(capture)["seed_list"] == "1=0x00000005,2=0x00000006"


@pytest.mark.parametrize(
    ("draw", "hook", "value"),
    [
        ("s = rand()", "{at: rand, fields: {drawn: ret}, pin: drawn}", "0x11"),
        (
            "getentropy(&s, 4)",
            "{at: getentropy, fields: {b: {bytes: arg0, size: 4, when: exit}}, pin: b}",
            "11000000",
        ),
    ],
)
def test_a_seed_that_was_pinned_before_its_hook_is_exported_as_pinned(lab, draw, hook, value):
    hooks = f"hooks:\n  source: {hook}\n  RunAI: {{at: RunAI, fields: {{id: arg0, seed: arg1}}}}"
    body = f"unsigned s; {draw}; run(1, s), run(2, 5), seed(s);"
    capture = twinrun.run(lab.probe(hooks, HANDED_ON.replace("BODY", body)), seeds=[value]).capture
    first, second = twinrun.export_document(capture)["seeds"]
    assert (first["seed"], first["pinned"], second["pinned"]) == (0x11, True, False)
    assert first["observed"] not in (0x11, None)
