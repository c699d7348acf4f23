"""Callers, hashes and the user's script on x86, whatever this machine is."""

import hashlib
import shutil

import pytest

import twinrun
from support.call_chain import CHAIN, HOOKS, recorded_chain, true_chain
from support.programs import compiled
from twinrun.guests import registry

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

MORE = """
      amount: {at: leaf, fields: {hash: {hash: amount, size: 4}}}
      outer: {at: outer, fields: {result: ret as i32}}
      heard: {from_script: {x: u32}}
    script: my.js"""
SCRIPT = """
    const find = (wanted) => Process.mainModule.enumerateExports().find(({name}) => name === wanted).address;
    Interceptor.attach(find("outer"), {onLeave() {}});
    Interceptor.attach(find("leaf"), {
      onEnter(args) { this.x = args[0]; },
      onLeave() { twinrun.record("heard", {x: this.x}); },
    });"""


def chains(lab, guest, target, *flags):
    """Return the recorded callers and the true ones, after checking the hash and the script in the same run."""
    name = "program.exe" if target.startswith("windows") else "program"
    shutil.copy(compiled(CHAIN, "-O2", *flags, target=target), name)
    lab.write("my.js", SCRIPT)
    probe = lab.probe(f"\n    command: [./{name}]\n    inputs: [{name}]\n    timeout: 300{HOOKS}{MORE}")
    bare, hooked = twinrun.run(probe, arm="bare", guest=guest), twinrun.run(probe, guest=guest)
    assert hooked.faults == []
    fields = {event.hook: event.fields for event in twinrun.events(hooked.capture)}
    assert fields["amount"] == {"hash": hashlib.md5(bytes([40, 0, 0, 0])).digest()}
    assert fields["heard"] == {"x": 1}
    assert fields["outer"] == {"result": 40}
    return recorded_chain(hooked.capture), true_chain(bare.capture)


@pytest.mark.parametrize(
    ("target", "flag"),
    [("windows-x86", "-fno-omit-frame-pointer"), ("windows-x86_64", "-fomit-frame-pointer")],
)
def test_windows_gives_all_eight_callers(lab, windows_guest, target, flag):
    recorded, true = chains(lab, windows_guest, target, flag)
    assert recorded == true


def test_32_bit_windows_does_not_follow_ebp_past_a_function_that_keeps_no_frame(lab, windows_guest):
    recorded, _ = chains(lab, windows_guest, "windows-x86", "-fomit-frame-pointer")
    assert recorded == [0]


@pytest.mark.parametrize("target", ["linux-x86", "linux-x86_64"])
def test_x86_linux_gives_all_eight_callers_without_frame_pointers(lab, rig, target):
    registry.add(rig.linux_guest())
    flags = ["-fomit-frame-pointer", "-funwind-tables", "-rdynamic", "-fPIC", "-pie"]
    recorded, true = chains(lab, rig.admin_host, target, *flags)
    assert recorded == true
