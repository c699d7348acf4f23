"""The main job on real programs, on this machine and through sshd."""

import hashlib
import shutil
from pathlib import Path

import pytest

import twinrun
from support.programs import CONFIGS, needs
from support.sshd import reserved_port

AT_RNG_SEED = """
    command: [./stand-in, --load, turn1-state.sav, --end-turn]
    inputs: [stand-in, SavedGames]
    outputs: [SavedGames/(Autosave).sav]
    target: {address_files: addresses.json}
    hooks:
      seed:
        at: {callee: StrategyClient_SeedCall}
        fields: {seed: arg0, state: {bytes: this+4, size: 12, type: u32, when: exit}}
        pin: {field: seed, caller: StrategyClient_SeedReturn, values: [0, 0x0c63ca36, 0x372be4df]}"""


def test_perls_rand_varies_with_no_pin_and_is_reproducible_with_one(lab, guest):
    needs("perl", "perl")
    unpinned = lab.probe((CONFIGS / "perl-rand.yaml").read_text().replace("pin: seed", ""))
    assert lab.json("check", unpinned, "--guest", guest, status=1)["verdict"] == "varies"
    pinned = lab.json("check", CONFIGS / "perl-rand.yaml", "--guest", guest)
    assert pinned["verdict"] == "reproducible-when-pinned"
    assert all(twinrun.verify(folder) == [] for folder in pinned["captures"])
    assert pinned["confidence"]["runs"] >= 3
    assert (pinned["confidence"]["files"], pinned["confidence"]["events"]) == (1, 2)


def test_freeciv_writes_byte_identical_saves_under_pins(lab, guest):
    needs("/usr/games/freeciv-server", "freeciv-server")
    with reserved_port() as port:
        result = twinrun.check(CONFIGS / "freeciv/pinned.yaml", guest=guest, variables={"port": str(port)})
    assert result.verdict == "reproducible-when-pinned"
    (save,) = {each.output(*each.outputs).read_bytes() for each in result.captures if each.arm == "pin"}
    assert b"[player2]" in save


def test_the_stand_in_is_pinned_at_rng_seed_by_caller_and_call_order(lab, guest):
    lab.stand_in()
    result = twinrun.check(lab.probe(AT_RNG_SEED), guest=guest, runs=2)
    assert result.verdict == "reproducible-when-pinned"
    events = list(twinrun.events(next(each for each in result.captures if each.arm == "pin")))
    assert [each.fields["pinned"] for each in events] == [False, False, True, True, True]
    assert events[2].fields["state"] == [2443250962, 1093594115, 1878467924]


def test_the_stand_in_is_pinned_at_run_ai_by_net_id_and_its_control_clears_the_hooks(lab, guest):
    result = twinrun.check(
        lab.stand_in(), guest=guest, runs=2, seeds=["32=0xe70a4703,496=0x0c63ca36,512=0x372be4df"]
    )
    assert result.verdict == "reproducible-when-pinned"
    assert any("harmless" in note for note in result.notes)
    assert any(each.path.endswith("/Sim/Player[512]/ResRoll") for each in result.differences)
    used = {each.fields["net_id"]: each.fields["used"] for each in twinrun.events(result.reference)}
    assert used == {32: 0xE70A4703, 496: 0x0C63CA36, 512: 0x372BE4DF}


@pytest.mark.parametrize("place", ["RunAI", "RNG_Seed"])
def test_pin_from_reproduces_an_earlier_natural_run(lab, guest, place):
    probe = logging = lab.stand_in()
    if place == "RNG_Seed":
        probe, logging = lab.probe(AT_RNG_SEED), lab.write("log.yaml", AT_RNG_SEED.rpartition("\n")[0])
    natural, other = (lab.json("run", logging, "--guest", guest) for _ in range(2))
    again = lab.json("run", probe, "--guest", guest, "--pin-from", *natural["captures"])
    assert again["reproduced"] is True
    assert again["outputs"] == natural["outputs"] != other["outputs"]


def test_the_second_turn_is_reproducible_and_a_hook_that_changes_it_is_perturbed(lab, guest):
    lab.stand_in()
    second = "include: stand-in.yaml\ncommand: [./stand-in, --load, ref-turn2.sav, --end-turn]\n"
    assert twinrun.check(lab.probe(second), guest=guest, runs=2).verdict == "reproducible"
    # With `runs=2`, 1 check in 200 draws too few bare runs to blame the hook before it gives up.
    result = twinrun.check(lab.probe(second + "hooks: {sum: Integrity_Checksum}"), guest=guest)
    assert (result.verdict, result.exit_status) == ("perturbed", 1)
    assert result.judgement.coincidence <= 1 / 200


@pytest.mark.parametrize("runs", [2, None])
def test_a_program_seeded_from_the_clock_in_seconds_is_never_reproducible(lab, guest, runs):
    probe = lab.probe("", 'int main() { srand(time(0)); printf("%d", rand()); }')
    assert twinrun.check(probe, guest=guest, runs=runs).verdict == "varies"


@pytest.mark.parametrize(("asked", "verdict", "runs"), [(None, "varies", 6), (2, "reproducible", 2)])
def test_a_slow_program_gets_six_runs_unless_the_user_asks_for_fewer(lab, monkeypatch, asked, verdict, runs):
    monkeypatch.setattr("twinrun.checking.plan.CHEAP_SECONDS", 0)
    count = lab.folder / "count"
    sixth_differs = f"echo >> {count}; expr $(wc -l < {count}) / 6; true"
    result = twinrun.check(lab.probe(f"command: [sh, -c, '{sixth_differs}']"), runs=asked)
    assert (result.verdict, len(result.captures)) == (verdict, runs)


def test_history_refutes_todays_agreement_until_the_fingerprint_changes(lab):
    hidden = lab.write("hidden", "monday")
    probe = lab.probe(f"command: [cat, {hidden}]")
    earlier = twinrun.run(probe, arm="bare").capture.folder.rename(lab.captures / "my-reference")
    hidden.write_text("tuesday")
    refuted = twinrun.check(probe, runs=2)
    assert (refuted.verdict, refuted.judgement.refuted_by) == ("varies", (earlier.name,))
    assert (
        twinrun.check(lab.probe(f"command: [cat, {hidden}]\nwatch: {hidden}"), runs=2).verdict
        == "reproducible"
    )


def test_history_is_shared_by_probes_that_differ_only_in_their_hooks(lab):
    hidden = lab.write("hidden", "monday")
    twinrun.run(lab.probe(f"command: [cat, {hidden}]"))
    hidden.write_text("tuesday")
    assert (
        twinrun.check(lab.probe(f"command: [cat, {hidden}]\nhooks: {{h: read}}"), runs=2).verdict == "varies"
    )


@pytest.mark.parametrize(
    ("probe", "reason"),
    [
        ("command: [echo, x]\noutputs: [stdout, save]", "the output save is missing"),
        ("command: [echo, x]\ninputs: old.sav\noutputs: ['*.sav']", "the output *.sav is stale"),
        ("command: [touch, save]\noutputs: [stdout, save]", "every output is empty"),
        ("command: [sh, -c, 'echo x; kill -SEGV $$']", "crashed"),
        ("command: [sh, -c, 'echo usage; exit 2']", "exited with 2"),
        ("command: [sh, -c, 'echo x; sleep 100']\ntimeout: 0.2", "timed out"),
        (
            "command: [echo, x]\nhooks: {h: {at: srand, fields: {s: arg0}, pin: s}}",
            "the pin of h never fired",
        ),
        (f"command: [echo, x]\ntarget: {{sha256: {'0' * 64}}}", "the binary is not the target's"),
        (
            "command: [sh, -c, 'echo x; echo >> HERE/old.sav']\nwatch: HERE/old.sav",
            "old.sav changed during the run",
        ),
        (
            "command: [sh, -c, 'echo x; echo >> HERE/old.sav']\ninputs: old.sav",
            "old.sav changed during the check",
        ),
    ],
)
def test_nothing_is_not_agreement(lab, probe, reason):
    lab.write("old.sav", "old")
    result = twinrun.check(lab.probe(probe.replace("HERE", str(lab.folder))), runs=2)
    assert (result.verdict, result.exit_status) == ("inconclusive", 3)
    assert reason in result.judgement.reason


def test_the_targets_own_binary_and_a_declared_exit_code_are_fine(lab):
    sha256 = hashlib.sha256(Path(shutil.which("sh")).read_bytes()).hexdigest().upper()
    probe = lab.probe(f"command: [sh, -c, 'echo x; exit 2']\nexit_code: 2\ntarget: {{sha256: {sha256}}}")
    assert twinrun.check(probe, runs=2).verdict == "reproducible"


def test_a_disagreement_is_never_retried_away(lab):
    once = lab.folder / "once"
    result = twinrun.check(lab.probe(f"command: [sh, -c, 'ls {once}; touch {once}; echo']"), runs=4)
    assert result.verdict == "varies"
    assert len(list(lab.captures.glob("*/manifest.json"))) == len(result.captures) == 4


def test_the_demo_tells_the_story(lab):
    told = lab.cli("demo").stdout
    assert "stand-in" in told
    assert "reproducible-when-pinned" in told
    assert "/Sim/Player[512]/ResRoll" in told


def test_a_mistyped_pin_value_is_refused_before_any_run(lab):
    hooks = "hooks: {a: {at: srand, fields: {s: arg0}, pin: [{field: s, caller: main, value: 0123}, s]}}"
    assert "0123 is ambiguous" in lab.cli("check", lab.probe(f"command: [echo]\n{hooks}"), status=2).stderr
    assert not lab.captures.exists()


@pytest.mark.parametrize("watched", ["data", "data/**/*.txt"])
def test_a_watched_folder_or_glob_is_part_of_the_fingerprint(lab, watched):
    def fingerprint():
        result = twinrun.run(lab.probe(f"command: [echo, x]\nwatch: '{lab.folder / watched}'"))
        assert result.faults == []
        return result.capture.manifest["fingerprint"]

    rules = lab.write("data/deep/rules.txt", "a")
    first = fingerprint()
    assert fingerprint() == first
    rules.write_text("b")
    changed = fingerprint()
    rules.rename(rules.with_stem("renamed"))
    assert len({first, changed, fingerprint()}) == 3
