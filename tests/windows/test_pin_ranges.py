"""Derived values and 64-bit constants in a 32-bit Windows program."""

import shutil

import pytest

import twinrun
from support.programs import compiled

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

SOURCE = """
__declspec(dllexport) __attribute__((noinline)) void wide(unsigned long long n) { printf("%d ", (int)n); }
__declspec(dllexport) __attribute__((noinline)) void pick(int n, float x) { printf("%d %f ", n, x); }
int main(void) {
    void (*volatile call_wide)(unsigned long long) = wide;
    void (*volatile call_pick)(int, float) = pick;
    call_wide(5), call_wide(0x100000005);
    for (int i = 0; i < 60; i++) printf("%d ", rand()), call_pick(0, 0);
}
"""
PROBE = """
    command: [./program.exe]
    inputs: [program.exe]
    timeout: 120
    hooks:
      rand: {at: rand, fields: {r: ret}, pin: {field: r, seed: 1}}
      whole: {at: pick, fields: {n: arg0 as i32}, pin: {field: n, seed: 2, range: [-1, 1]}}
      fraction: {at: pick, fields: {x: arg1 as f32}, pin: {field: x, seed: 3, range: [2, 4]}}
      wide: {at: wide, only: {arg0: 0x100000005}, fields: {next: arg0 as u64}}"""


def test_rand_stays_below_the_rand_max_of_windows_and_a_stated_range_holds(lab, windows_guest):
    shutil.copy(compiled(SOURCE, target="windows-x86"), "program.exe")
    result = twinrun.run(lab.probe(PROBE), arm="pin", guest=windows_guest)
    assert result.faults == []
    numbers = result.capture.output("stdout").read_text().split()[2:]
    rand, whole, fraction = (sorted(map(float, numbers[at::3])) for at in range(3))
    assert 0 <= rand[0] < 0x4000 < rand[-1] <= 0x7FFF
    assert set(whole) == {-1, 0, 1}
    assert 2 <= fraction[0] < 2.5 < 3.5 < fraction[-1] < 4
    assert [each.fields["next"] for each in twinrun.events(result.capture, ["wide"])] == [0x100000005]
