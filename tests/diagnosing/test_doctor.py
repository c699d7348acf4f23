"""What `twinrun doctor` finds on healthy and broken guests, and in probes."""

from support.sots import lay_sots
from twinrun.diagnosing.doctor import doctor, facts_items
from twinrun.guests import registry


def failures(diagnosis):
    return {item.name: f"{item.found} {item.fix}" for item in diagnosis.items if item.fix}


def test_a_healthy_guest_passes_a_pinned_check_of_the_stand_in_and_is_left_no_litter(lab, guest):
    found = lab.json("doctor", guest)
    expected = ["python", "frida", "disk", "stand-in"]
    if guest != "local":
        expected.insert(0, "ssh")
    assert [item["name"] for item in found["items"]] == expected
    assert found["healthy"]
    assert found["items"][-1]["found"].startswith("reproducible-when-pinned in")
    assert list(lab.folder.iterdir()) == []


def test_a_guest_that_lacks_python_or_is_switched_off_fails_at_that_item(lab, start_sshd):
    server = start_sshd()
    registry.add(server.guest("vm", python="no-such-python"))
    assert "Install one there" in failures(doctor(guest="vm"))["python"]
    server.stop()
    assert "FAIL  ssh: " in lab.cli("doctor", "--guest", "vm", status=1).stdout


def test_a_full_disk_another_frida_and_a_locked_desktop_each_fail_with_a_fix():
    facts = {"system": "win32", "machine": "AMD64", "python": "3.11.9", "pointer_bits": 64, "home": "C:/x"}
    facts |= {"frida": "16.0.0", "free_bytes": 1 << 20, "unlocked": False, "system_version": "Windows-11"}
    assert [item.name for item in facts_items(facts, desktop=True) if item.fix] == [
        "frida",
        "disk",
        "desktop",
    ]
    assert "desktop" not in [item.name for item in facts_items(facts, desktop=False)]
    facts |= {"unlocked": True, "focus": "the Start screen", "focus_remedy": "close it"}
    focus = facts_items(facts, desktop=True)[-1]
    assert (focus.name, focus.found) == ("focus", "held by the Start screen")
    assert focus.fix.endswith("close it.")


def test_a_sound_probe_has_each_place_listed_and_leaves_no_capture(lab):
    game = lay_sots(lab)
    text = lab.cli("doctor", "pin-seed.yaml").stdout
    assert f"ok    place RNG_Seed: stand-in+{game.addresses['RNG_Seed']:#x}, hooked" in text
    place = f"stand-in+{game.addresses['StrategyClient_SeedReturn']:#x}"
    assert f"StrategyClient_SeedReturn: {place} in StrategyClient_Construct\n" in text
    assert not lab.captures.exists()


def test_an_unknown_and_another_build_are_failures_of_the_probe_and_the_binary(lab):
    lay_sots(lab)
    assert "unidentified_caller" in failures(doctor("pin-seed-all.yaml"))["probe"]
    assert "Install the build" in failures(doctor("pin-seed.yaml", variables={"sha256": "0" * 64}))["binary"]


def test_every_wrong_place_is_named_at_once(lab, guest):
    hooks = "hooks: {a: seed, b: table, c: '0x7fff0000', d: {at: {callee: seed}}, e: seedd, f: {at: gone, optional: true}}"
    probe = lab.probe(hooks, "int table[9] = {1}; int seed(int x) { return x; } int main() { seed(1); }")
    found = failures(doctor(probe, guest=guest))
    assert list(found) == ["place table", "place 0x7fff0000", "place the callee at seed", "place seedd"]
    assert "data, not code" in found["place table"]
    assert "Did you mean 'seed'?" in found["place seedd"]


def test_a_place_in_a_library_that_loads_later_is_waited_for(lab):
    c = '#include <dlfcn.h>\nint main() { usleep(300000); dlopen("libresolv.so.2", RTLD_NOW); }'
    diagnosis = doctor(lab.probe("hooks: {a: libresolv!ns_get16}", c, "-ldl"))
    assert diagnosis.healthy
    assert diagnosis.items[-1].found.startswith("libresolv")


def test_the_demo_builds_for_its_guest(lab, ssh_guest):
    assert lab.json("demo", "--guest", ssh_guest)["verdict"] == "reproducible-when-pinned"
