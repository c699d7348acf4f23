"""A check's own schedule is never what makes its arms differ."""

import twinrun

HOOKED = "__attribute__((noinline)) int step(int x) { volatile int y = x; y += 3; y *= 5; return y; }\n"


def test_a_program_that_uses_two_slots_in_turn_varies_and_is_not_perturbed(lab):
    mark = lab.folder / "last-was-a"
    source = """
        int main(int argc, char **argv) {
            int second = unlink(getenv("MARK")) == 0;
            if (!second) fclose(fopen(getenv("MARK"), "w"));
            printf("slot %d", step(second));
        }"""
    probe = lab.probe(f"hooks: {{step: step}}\nenv: {{MARK: {mark}}}", HOOKED + source)
    # Without `runs`, the order would also depend on how long the runs take.
    assert twinrun.check(probe, runs=6, order_seed=1).verdict == "varies"


def test_the_order_of_the_arms_is_drawn_afresh_and_its_recorded_seed_gives_it_again(lab):
    probe = lab.probe("hooks: {step: step}", HOOKED + 'int main() { printf("%d", step(getpid())); }')

    def order(seed=None):
        found = twinrun.check(probe, runs=6, order_seed=seed).as_json()
        return found["order_seed"], [run["arm"] for run in found["runs"]]

    first, second = order(), order()
    assert first[0] != second[0]
    assert order(first[0]) == first
    assert order(1)[1] != order(2)[1]


def test_the_hooks_are_not_blamed_when_the_bare_arm_only_guessed_how_long_to_wait(lab):
    source = """
        int main() {
            FILE *save = fopen("save", "w");
            fputs("turn 1", save);
            fclose(save);
            step(1);
            sleep(4);
            save = fopen("save", "w");
            fputs("turn 2", save);
            fclose(save);
            pause();
        }"""
    steps = "steps: [{wait_hook: step, bare: 5}, {stop: true, quiet: 0}]"
    result = twinrun.check(
        lab.probe(f"hooks: {{step: step}}\noutputs: [save]\n{steps}", HOOKED + source), runs=2
    )
    assert result.verdict == "inconclusive"
    assert "can only guess" in result.reason


def test_a_wait_that_nothing_acts_on_does_not_excuse_a_harmful_hook(lab):
    source = 'int main() { step(1); printf("%llx", *(long long *)step); }'
    probe = lab.probe("hooks: {step: step}\nsteps: [{wait_hook: step}]", HOOKED + source)
    assert twinrun.check(probe).verdict == "perturbed"


def test_after_a_check_that_ends_with_a_bare_run_the_capture_to_read_has_events(lab):
    probe = lab.probe("hooks: {step: step}", HOOKED + 'int main() { printf("%d", step(1)); }')
    results = (twinrun.check(probe, runs=2, order_seed=seed) for seed in range(20))
    result = next(each for each in results if each.captures[-1].arm == "bare")
    assert (result.verdict, result.reference.arm) == ("reproducible", "log")
    assert lab.json("show")["id"] == result.reference.request.id
    later = twinrun.run(probe, arm="bare").capture
    assert lab.json("show")["id"] == later.request.id
