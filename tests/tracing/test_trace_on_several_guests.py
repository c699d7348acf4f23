"""A trace spreads its runs over the guests, and says when they are what differs."""

import pytest

import twinrun
from twinrun.progress import Notice
from twinrun.tracing.taking import guest_in_turn


@pytest.mark.parametrize("number", [2, 3, 4, 7])
def test_two_settings_that_take_turns_each_visit_every_guest(number):
    guests = [f"vm{index}" for index in range(number)]
    turns = [guest_in_turn(guests, run) for run in range(2 * number)]
    assert set(turns[0::2]) == set(turns[1::2]) == set(guests)


def test_a_trace_prints_its_plan_and_names_the_odd_guest_without_blaming_the_tracing(lab, monkeypatch):
    source = """
        int main(void) {
            char folder[4096];
            if (strstr(getcwd(folder, sizeof folder), "jobs/3")) puts("odd");
            else printf("usual %d", 1);
        }"""
    monkeypatch.setattr("twinrun.running.estimate.SLOW_SECONDS", 0)
    said = []
    result = twinrun.trace(lab.probe("", source), runs=4, jobs=3, progress=said.append)
    assert result.verdict == "parts"
    assert any("local#3 is the odd one out" in note for note in result.notes)
    (plan,) = [text for text in said if isinstance(text, Notice)]
    assert plan.startswith("Plan: at least 4 more runs, traced")
