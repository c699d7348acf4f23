from twinrun.checking.check import check


def test_twins_on_different_guests_show_that_agreement_holds_across_machines(lab, add_ssh_guest):
    add_ssh_guest("vm", tags=["lab"])
    result = check(lab.probe("command: [echo, same]"), guest=["local", "lab"], runs=2)
    assert [each.manifest["guest"] for each in result.captures] == ["local", "vm"]
    assert (result.verdict, result.as_json()["across_guests"]) == ("reproducible", True)
    assert "Agreement held across machines: local, vm." in result.notes
    first, second = (each.run for each in result.captures)
    assert int(first.ended) < int(second.started)


def test_a_program_that_differs_only_between_machines_is_said_to(lab, ssh_guest):
    result = check(lab.probe("command: [pwd]"), guest=["local", ssh_guest], runs=4)
    assert (result.verdict, result.across_guests) == ("varies", False)
    assert any("each guest agrees with itself" in note for note in result.notes)


def test_one_guest_says_nothing_of_other_machines(lab):
    assert check(lab.probe("command: [echo, same]"), runs=2).across_guests is None
