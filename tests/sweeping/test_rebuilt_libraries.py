"""A sweep reuses no sample whose own libraries have since changed, or whose environment has changed a result."""

import shutil

import twinrun
from support.programs import compiled
from twinrun.sweeping.outcomes import Point, SweepRun
from twinrun.sweeping.stale_samples import points_to_recheck
from twinrun.verdicts.evidence import Run

PROBE = "hooks: {seed: {at: seed, fields: {n: ret}, pin: n}}\nsweep: {outcome: {pick: {text: stdout}}}"
SEED = "__attribute__((noinline)) unsigned seed(void) { unsigned n; getentropy(&n, sizeof n); return n; }\n"


def build_library(lab, result):
    source = f"int pick(unsigned n) {{ return {result}; }}"
    return shutil.copy(compiled(source, "-shared"), lab.folder / "libpick.so")


def printed(lab, result):
    """Return what the runs that the sweep vouches for printed."""
    names = result.judgement.agreeing
    assert names
    return {(lab.captures / name / "outputs/stdout").read_text() for name in names}


def stored_runs(lab):
    return len(list(lab.captures.glob("*/manifest.json")))


def test_samples_are_reused_until_a_library_that_the_program_starts_with_is_rebuilt(lab):
    library = build_library(lab, "1")
    source = SEED + 'int pick(unsigned) __attribute__((weak)); int main() { printf("%d", pick(seed())); }'
    probe = lab.probe(f"{PROBE}\nenv: {{LD_PRELOAD: {library}}}", source)
    assert printed(lab, twinrun.sweep(probe, 6)) == {"1"}
    before = stored_runs(lab)
    twinrun.sweep(probe, 6)
    assert stored_runs(lab) == before + 1
    build_library(lab, "2")
    rebuilt = twinrun.sweep(probe, 6)
    assert printed(lab, rebuilt) == {"2"}
    assert any("another result" in note and "libpick.so" in note for note in rebuilt.notes)
    assert stored_runs(lab) >= before + 1 + 6


def test_a_plugin_that_only_some_seeds_load_is_looked_at_again(lab):
    library = build_library(lab, "1")
    source = """
        #include <dlfcn.h>
        int main() {
            if (seed() % 2) return puts("none") < 0;
            int (*pick)(unsigned) = dlsym(dlopen(getenv("PLUGIN"), RTLD_NOW), "pick");
            sleep(1); /* The runner looks at the libraries at least twice a second. */
            printf("%d", pick(0));
        }"""
    probe = lab.probe(f"{PROBE}\nenv: {{PLUGIN: {library}}}", SEED + source)
    assert printed(lab, twinrun.sweep(probe, 6)) == {"none\n", "1"}
    build_library(lab, "2")
    assert printed(lab, twinrun.sweep(probe, 6)) == {"none\n", "2"}


def test_only_a_library_that_no_fresh_run_has_used_costs_another_run():
    def taken(seed, *names):
        libraries = frozenset((name, frozenset({"build"})) for name in names)
        return SweepRun(Point(seed, ()), Run(str(seed), "pin", "", 0, 1, libraries=libraries), "local", None)

    stored = [taken(1, "core"), taken(2, "core", "plugin"), taken(3, "core", "plugin")]
    assert points_to_recheck(stored, [taken(1, "core")]) == [Point(2, ())]


def test_another_environment_is_named_and_settled_with_fresh_runs(lab, monkeypatch):
    probe = lab.probe(PROBE, SEED + 'int main() { printf("%s%u", getenv("MODE"), seed()); }')
    monkeypatch.setenv("MODE", "a")
    old = twinrun.sweep(probe, 3)
    monkeypatch.setenv("MODE", "b")
    for _ in range(2):
        result = twinrun.sweep(probe, 3)
        assert result.verdict == "reproducible-when-pinned"
        assert {outcome.value["pick"][0] for outcome in result.outcomes} == {"b"}
        (note,) = (note for note in result.notes if "environment (MODE)" in note)
        assert any(folder.name in note for folder in old.captures)
