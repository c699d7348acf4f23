"""A hook's `callers`."""

import pytest

import twinrun
from support.call_chain import CHAIN, HOOKS, recorded_chain, true_chain
from twinrun.errors import UsageError

NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-fomit-frame-pointer"]], ids=" ".join)
def test_eight_callers_are_the_true_ones_also_through_hooked_functions(lab, flags):
    probe = lab.probe(HOOKS, CHAIN, *flags)
    bare, hooked = twinrun.run(probe, arm="bare"), twinrun.run(probe)
    assert hooked.faults == []
    assert recorded_chain(hooked.capture) == true_chain(bare.capture)


def test_code_with_no_unwinding_tables_gives_fewer_callers_and_no_guess(lab):
    result = twinrun.run(lab.probe(HOOKS, CHAIN, "-O2", "-fomit-frame-pointer", *NO_TABLES))
    assert recorded_chain(result.capture) == [0]


def test_diff_finds_the_call_that_came_by_another_way_and_show_names_its_callers(lab):
    source = """
        #define LEVEL __attribute__((noinline)) int
        volatile int one = 1;
        LEVEL leaf(void) { return one; }
        int compare(const void *a, const void *b) { return leaf() + one; }
        LEVEL middle(void) { return leaf() + one; }
        LEVEL left(void) { return middle() + 1; }
        LEVEL right(void) { return middle() * one + 1; }
        int main() {
            int pair[2] = {0};
            qsort(pair, 2, sizeof(int), compare);
            printf("%d", *getenv("WAY") == 'l' ? left() : right());
        }"""
    probe = lab.probe("env: {WAY: '${way}'}\nvars: {way: l}\nhooks: {leaf: {at: leaf, callers: 8}}", source)
    first, twin = twinrun.run(probe).capture, twinrun.run(probe).capture
    lab.cli("run", probe, "--set", "way=r", "--captures", "other")
    (other,) = (lab.folder / "other").glob("2*")

    assert "Equal" in lab.cli("diff", first.folder, twin.folder).stdout
    told = lab.cli("diff", first.folder, other, status=1).stdout
    assert "leaf[1]" in told
    assert "caller2" in told
    sorting = next(twinrun.events(first)).as_json()
    modules = [sorting[f"caller{depth}"].partition("+")[0] for depth in range(2, 9)]
    assert modules[0] == "libc.so.6"
    assert "program" in modules
    assert "caller2=" in lab.cli("show", first.folder).stdout


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        ("callers: 9", "callers"),
        ("callers: 2, fields: {caller2: arg0}", "choose another name"),
        ("callers: 2, only: {caller2: 0}", "cannot test a caller"),
        ("callers: 8, fields: {a: x0, b: x0, c: x0, d: x0, e: x0, f: x0, g: x0, h: x0}", "14 fields"),
    ],
)
def test_callers_that_cannot_be_recorded_are_refused(lab, hook, cause):
    with pytest.raises(UsageError, match=cause):
        twinrun.run(lab.probe(f"command: [ls]\nhooks: {{leaf: {{at: leaf, {hook}}}}}"))
