"""The probes of configs/sots, against the native stand-in."""

import gzip
import re
import subprocess
import sys

import pytest
import yaml

import twinrun
from support.sots import REHEARSE, SOTS, lay_sots

SEEDS = {32: 0xE70A4703, 496: 0x0C63CA36, 512: 0x372BE4DF}
AUTOSAVE = "SavedGames/(Autosave).sav"
README = (SOTS / "README.md").read_text("utf-8")
EXPERIMENTS = [line.split("|")[1:] for line in README.splitlines() if "| `twinrun " in line]


@pytest.fixture
def game(lab):
    return lay_sots(lab)


@pytest.mark.usefixtures("game")
@pytest.mark.parametrize("row", EXPERIMENTS, ids=lambda row: row[0].strip())
def test_each_experiment_in_the_readme_gives_what_it_says(lab, row):
    *commands, expected = re.findall("`(.*?)`", "".join(row[1:]))
    typed = {"GAME.exe": "stand-in/stand-in", "ADDRESSES.json": "stand-in/addresses.json"}
    if "CALLER" in commands[0]:
        caller = list(twinrun.events(twinrun.run("log-seeds.yaml").capture))[1].caller
        typed["unidentified_caller=CALLER"] = f"unidentified_caller={caller}"
    status = 1 if expected == "varies" else 0
    printed = [
        lab.cli(*(typed.get(word, word) for word in command.split()[1:]), status=status).stdout
        for command in commands
    ]
    assert re.search(rf"(?<![\w-]){expected}(?![\w-])", "".join(printed)), printed


@pytest.mark.usefixtures("game")
@pytest.mark.parametrize(
    "probe", sorted(path.name for path in SOTS.glob("*-control.yaml") if "workload" not in path.name)
)
def test_no_hook_or_pin_changes_the_control_turn(probe):
    assert twinrun.check(probe, runs=2).verdict == "reproducible"


@pytest.mark.usefixtures("game")
def test_logging_the_seeds_leaves_the_first_turn_varying():
    assert twinrun.check("log-seeds.yaml", runs=2).verdict == "varies"


@pytest.mark.usefixtures("game")
def test_a_save_that_is_written_slowly_is_taken_whole(lab):
    whole = twinrun.run("control.yaml").capture.outputs
    lay_sots(lab, {"game": ["./stand-in", "--slow-save", "150"], "end_turn": [{"send": "end"}]})
    assert twinrun.run("control.yaml").capture.outputs == whole


@pytest.mark.usefixtures("game")
def test_a_load_gives_eight_records_and_the_second_names_the_caller_with_which_every_state_is_pinned():
    logged = twinrun.run("log-seeds.yaml").capture
    records = list(twinrun.events(logged))
    assert [each.hook for each in records] == ["RNG_Seed"] * 2 + ["RunAI", "RNG_Seed"] * 3
    assert list(records[0].fields["state"][:3]) == [2443250962, 1093594115, 1878467924]

    def states(capture):
        return [list(each.fields["state"]) for each in twinrun.events(capture, ["RNG_Seed"])]

    def equal(probe, **variables):
        pinned = twinrun.run(probe, pin_from=logged.folder, variables=variables)
        assert pinned.reproduced
        return [a == b for a, b in zip(states(logged), states(pinned.capture), strict=True)]

    assert equal("pin-seed.yaml") == [True, False, True, True, True]
    assert equal("pin-seed-all.yaml", unidentified_caller=records[1].caller) == [True] * 5


@pytest.mark.usefixtures("game")
def test_seeds_in_the_shims_two_forms_give_the_same_autosave():
    by_id = twinrun.run("pin-runai.yaml", seeds=[",".join(f"{key}={seed:#x}" for key, seed in SEEDS.items())])
    in_order = twinrun.run("pin-seed.yaml", seeds=[",".join(map(hex, SEEDS.values()))])
    assert by_id.faults == in_order.faults == []
    assert by_id.capture.outputs == in_order.capture.outputs


def test_the_watchpoint_finds_the_code_that_seeds_the_global_generator(game):
    write, *_ = twinrun.events(twinrun.run("who-seeds-global.yaml").capture, ["write"])
    start = game.addresses["Application_Initialize"]
    assert 0 < int(write.fields["instruction"].partition("+")[2], 16) - start < 0x200


@pytest.mark.usefixtures("game")
def test_the_players_own_saves_are_as_they_were_after_a_run(lab):
    saves = lab.folder / "game" / "SavedGames"
    saves.mkdir(parents=True)
    own = {name: name.encode() for name in ("(Autosave).sav", "turn1-state.sav", "my campaign.sav")}
    for name, content in own.items():
        (saves / name).write_bytes(content)
    capture = twinrun.run("varying.yaml", variables={"installation": str(saves.parent)}).capture
    assert b"ModCount\x0c" in gzip.decompress(capture.output(AUTOSAVE).read_bytes())
    assert {path.name: path.read_bytes() for path in saves.iterdir()} == own


@pytest.mark.usefixtures("game")
def test_without_a_site_file_a_probe_lists_exactly_what_it_needs(lab):
    (lab.folder / "site.yaml").unlink()
    error = lab.cli("run", "log-seeds-control.yaml", status=2).stderr
    needed = "sha256 address_files installation control_save load_control end_turn runai_net_id"
    assert set(re.findall(r"^  (\w+): ", error, re.M)) == set(needed.split())


def test_a_rehearsal_never_overwrites_a_folder(lab):
    own = lab.write("mine/site.yaml", "vars: {}")
    done = subprocess.run([sys.executable, REHEARSE, "mine"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[0]) == (2, "error: mine already exists.")
    assert (list(own.parent.iterdir()), own.read_text()) == ([own], "vars: {}")


def test_the_example_site_file_and_the_readme_leave_out_no_unknown_and_no_probe():
    files = {path.name: yaml.safe_load(path.read_text("utf-8")) or {} for path in SOTS.glob("*.yaml")}
    example = (SOTS / "site.example.yaml").read_text("utf-8")
    variables = [item for file in files.values() for item in (file.get("vars") or {}).items()]
    unknown = {name for name, value in variables if isinstance(value, dict) and "unknown" in value}
    assert {name for name in unknown if f"# {name}:" not in example} == set()
    assert {name for name, file in files.items() if "description" in file and name not in README} == set()
