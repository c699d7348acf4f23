import pytest

import twinrun
from support import containers
from twinrun import Gap, UsageError
from twinrun.captures.values import jsonable
from twinrun.probe.load import load_probe

HOLDER = """
layouts:
  Holder:
    fields: {id: u64, route: {type: vector, of: u32}, tasks: {type: list, of: u32}, name: string}
"""


def test_broken_containers_are_told_from_empty_ones_and_never_harm_the_program(lab):
    result = twinrun.run(lab.probe(containers.PROBE, containers.SOURCE))
    assert (result.faults, result.capture.output("stdout").read_text()) == ([], "survived\n")
    seen = containers.walked(result.capture)
    assert {label: seen[label] for label in containers.EXPECTED} == containers.EXPECTED
    assert "cut short" in str(jsonable(seen["loop"]))
    assert "cut short" in str(jsonable(seen["bomb"]))

    # Nothing was declared, so these were recognised by their shape.
    assert seen["holder"]["+0x08"]["unnamed"] == {"+0x00": bytes([1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0])}
    assert seen["holder"]["+0x30"] == "sixteen letters!"
    holder = containers.walked(result.capture, layouts=lab.write("better.yaml", HOLDER))["holder"]
    assert (holder["id"], holder["route"], holder["name"]) == (7, [1, 2, 3], "sixteen letters!")
    assert [task["value"] for task in holder["tasks"]] == [10]
    nested = lab.write("nested.yaml", "layouts: {Holder: {fields: {id: u64, rest: Rest}}, Rest: {size: 72}}")
    assert containers.walked(result.capture, layouts=nested)["holder"]["rest"]["+0x28"] == "sixteen letters!"


def test_without_deep_a_full_container_is_not_followed_and_does_not_pass_for_empty(lab):
    probe = containers.PROBE.replace("words: 20", "words: 20, deep: off").replace(
        "layouts:\n  Holder: {}\n", HOLDER
    )
    holder = containers.walked(twinrun.run(lab.probe(probe, containers.SOURCE)).capture)["holder"]
    assert holder == {"id": 7, **dict.fromkeys(["route", "tasks", "name"], Gap("not followed"))}


def test_two_values_that_are_cut_short_or_unreadable_are_not_proven_equal(lab):
    probe = lab.probe(containers.PROBE.partition("  list:")[0], containers.SOURCE)
    a, b = (twinrun.run(probe).capture.folder for _ in range(2))
    found = lab.json("diff", a, b, status=3)
    assert (found["equal"], found["differences"], found["walks"]["unproven"]) == (False, [], 7)
    assert "events/vector[4]/seen is unreadable in both, so it is not proven equal." in found["faults"]
    assert "events/vector[7]/seen is cut short in both, so it is not proven equal." in found["faults"]


def test_a_declared_member_is_followed_even_beyond_the_window(lab):
    members = "words: 1, members: {route: {at: 8, container: vector}, name: {at: 0x30, container: string}}"
    probe = containers.PROBE.replace("words: 20", members).replace(
        "Holder: {}", "Holder: {members: {route: u32}}"
    )
    holder = containers.walked(twinrun.run(lab.probe(probe, containers.SOURCE)).capture)["holder"]
    assert holder == {"route": [1, 2, 3], "name": "sixteen letters!", "unnamed": {"+0x00": b"\7\0\0\0"}}


@pytest.mark.parametrize(
    ("walk", "cause"),
    [
        ("words: 65", "less than or equal to 64"),
        ("words: 012", "ambiguous"),
        ("container: vector, members: {a: {at: 0, container: list}}", "needs the `size`"),
        ("members: {a: {at: 4}}", "a needs `at` and `container`"),
        ("size: 8, members: {a: {at: 8, container: list}}", "lies outside"),
        ("members: {a: {at: 0, repeat: 3, container: list}}", "`repeat` and `step` go together"),
        ("members: {a: {at: 0, repeat: 2, step: 8, container: list}, a3: {size: 4}}", "a3 needs `at`"),
        (
            "members: {a: {at: 0, repeat: 999, step: 8, members: {b: {at: 0, repeat: 999, step: 8}}}}",
            "at most 2000",
        ),
    ],
)
def test_a_walk_that_cannot_be_right_is_refused_with_its_line(lab, walk, cause):
    probe = f"command: [x]\nhooks:\n  h: {{at: f, fields: {{w: {{walk: {{start: arg0, compiler: 2010, {walk}}}}}}}}}"
    with pytest.raises(UsageError, match=rf"probe.yaml:3: .*{cause}"):
        load_probe(lab.probe(probe))


@pytest.mark.parametrize(
    ("layouts", "cause"),
    [
        ("A: {fields: {x: u33}}", "unknown type 'u33'. Did you mean 'u32'"),
        ("A: {fields: {x: B}}, B: {fields: {y: A}}", "holds itself"),
        (
            "A: {fields: {x: {type: B, count: 4000}}}, B: {fields: {y: {type: u8, count: 4000}}}",
            "over 10,000 parts",
        ),
        ("A: {fields: {x: u32}, wire: [y]}", "no field 'y'"),
        ("A: {fields: {x: {type: u32, count: 2}}, wire: ['x[2]']}", "no element 2"),
        ("A: {fields: {x: {type: u32, when: g}, g: bool}}", "listed before it"),
        ("A: {fields: {x: {type: vector, noise: true}}}", "only a number"),
        ("A: {fields: {x: {type: u32, at: 010}}}", "ambiguous"),
        ("A: {fields: {wire: u32}}", "reserved"),
        ("u32: {}", "built-in"),
    ],
)
def test_a_layout_that_cannot_be_right_is_refused_with_its_line(lab, layouts, cause):
    with pytest.raises(UsageError, match=rf"probe.yaml:2: .*{cause}"):
        load_probe(lab.probe(f"command: [x]\nlayouts: {{{layouts}}}"))
