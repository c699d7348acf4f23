"""The parts that differ between processors, on the Linux underneath the rig, whatever this machine is."""

import shutil

import pytest

import twinrun
from support.programs import compiled
from twinrun.guests import registry

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

CALLS = """
    int watched;
    int many(int a, int b, int c, int d, int e, int f, int g) { return a + b + c + d + e + f + g; }
    long long wide(long long value) { return value + 1; }
    void start(void) { watched = 1; }
    void set(int value) { watched = value; }
    void end(void) { watched = 3; }
    int main() {
        start(), set(watched + 1), end();
        printf("%d %llx %ld", many(1, 2, 3, 4, 5, 6, 7), wide(0x500000006), (long)time(0));
    }"""
HOOKS = """
    hooks:
      start: {at: start, call: {function: set, args: [41]}}
      set: {at: set, fields: {value: arg0}}
      end: end
      write: {at: watched, watchpoint: {from: set, until: end}}
      many: {at: many, fields: {a: arg0, g: arg6, sum: ret}, pin: {field: g, value: 107}}
      wide: {at: wide, fields: {value: arg0 as u64, next: ret as u64}, pin: {field: next, value: 0xa0000000b}}
      time: {at: time, fields: {now: ret}, pin: {field: now, value: 1234}}"""


@pytest.fixture
def x86_linux(rig):
    registry.add(rig.linux_guest())
    return rig.admin_host


def probe(lab, source, target, text=""):
    shutil.copy(compiled(source, "-rdynamic", "-fPIC", "-pie", target=target), "program")
    return lab.probe("\n    command: [./program]\n    inputs: [program]" + text)


@pytest.mark.parametrize("target", ["linux-x86_64", "linux-x86"])
def test_arguments_results_the_vdso_actions_and_watchpoints_work(lab, x86_linux, target):
    result = twinrun.run(probe(lab, CALLS, target, HOOKS), arm="pin", guest=x86_linux)
    assert result.faults == []
    assert result.capture.output("stdout").read_text() == "128 a0000000b 1234"
    seen = {each.hook: each.fields for each in twinrun.events(result.capture)}
    assert (seen["set"]["value"], seen["write"]["value"]) == (42, 42)
    assert (seen["many"]["observed"], seen["wide"]["observed"]) == (7, 0x500000007)


@pytest.mark.long
def test_a_hunt_finds_the_clock_in_the_vdso_and_the_system_call(lab, x86_linux):
    source = """
        #include <sys/syscall.h>
        int main() { unsigned drawn; syscall(SYS_getrandom, &drawn, 4, 0); printf("%u\\n%ld", drawn, time(0)); }"""
    result = twinrun.hunt(probe(lab, source, "linux-x86_64"), runs=2, guest=x86_linux)
    assert result.verdict == "reproducible-when-pinned", result
    assert sorted(each.source for each in result.inputs) == ["SYS_getrandom_x86_64", "time"]
