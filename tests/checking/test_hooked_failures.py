"""A check whose hooked run fails says how the program fares without hooks."""

import twinrun

GUARDED = """
    void guarded(void) { __asm__ volatile("nop; nop; nop; nop; nop; nop; nop; nop"); }
    void twin(void) { __asm__ volatile("nop; nop; nop; nop; nop; nop; nop; nop"); }
    int main() { if (%s) abort(); guarded(); puts("fine"); }"""


def arms(result):
    return [capture.arm for capture in result.captures]


def test_a_program_that_fails_only_under_hooks_is_run_bare_too(lab):
    result = twinrun.check(lab.probe("hooks: {h: guarded}", GUARDED % "memcmp(guarded, twin, 8)"))
    assert (result.verdict, arms(result)) == ("inconclusive", ["log", "bare"])
    assert "It did not fail in 1 bare run, so the hooks may be the cause." in result.judgement.reason


def test_a_program_that_fails_bare_too_does_not_have_its_hooks_blamed(lab):
    result = twinrun.check(lab.probe("hooks: {h: guarded}", GUARDED % "1"))
    assert (result.verdict, arms(result)) == ("inconclusive", ["log", "bare"])
    assert "bare run" in result.judgement.reason
    assert "may be the cause" not in result.judgement.reason


def test_a_hook_that_is_waited_for_in_vain_costs_no_bare_run(lab):
    result = twinrun.check(lab.probe("hooks: {h: twin}\nsteps: [wait_hook: h]", GUARDED % "0"))
    assert (result.verdict, arms(result)) == ("inconclusive", ["log"])
