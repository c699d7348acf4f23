"""Garbage is not empty, and what is unknown stays so."""

import pytest

import twinrun
from twinrun.captures.values import Gap
from twinrun.errors import UsageError
from twinrun.exports.template import render

CONTAINERS = """
typedef struct N { struct N *next, *previous; long value; } N;
typedef struct { uintptr_t vector[3]; N *head; size_t count; } E;
N empty = {&empty, &empty}, head, only = {&head, &head, 1}, head = {&only, &only};
__attribute__((noinline)) void look(E *e) { __asm__ volatile("" :: "r"(e) : "memory"); }
int main(void) {
    void (*volatile call)(E *) = look;
    uintptr_t room = (uintptr_t)malloc(16), wild = 0xdddddddc;
    call(&(E){{0, 0, 0}, &empty, 0});
    call(&(E){{room, room, room + 16}, &empty, 0});
    call(&(E){{wild, wild, wild}, (N *)wild, 0});
    call(&(E){{wild, wild, wild + 16}, &head, 0});
    puts("ok");
}
"""
LAYOUT = """
layouts:
  E: {fields: {v: {type: vector, of: u32}, l: {type: list, of: u32}}}
hooks:
  look:
    at: look
    fields: {w: {type: E, walk: {start: arg0, compiler: 2012, container: object, size: 40, deep: DEEP}}}
"""
BAD, UNSEEN = Gap("unreadable"), Gap("not followed")


@pytest.mark.parametrize(
    ("deep", "expected"),
    [
        ("true", [([], []), ([], []), (BAD, BAD), (BAD, BAD)]),
        ("false", [([], UNSEEN), (UNSEEN, UNSEEN), (UNSEEN, UNSEEN), (UNSEEN, UNSEEN)]),
    ],
)
def test_a_container_in_a_layout_is_empty_only_if_it_was_seen_to_be(lab, deep, expected):
    capture = twinrun.run(lab.probe(LAYOUT.replace("DEEP", deep), CONTAINERS)).capture
    values = [each.fields["w"]["value"] for each in twinrun.events(capture)]
    assert [(each["v"], each["l"]) for each in values] == expected


DOCUMENT = {"pinned": False, "w": {"unknown": 801}, "g": {"gap": "unreadable"}, "nothing": None, "n": 2}


def rendered(lab, text):
    return render(lab.write("t.j2", text), DOCUMENT)


@pytest.mark.parametrize("name", ["w", "g"])
@pytest.mark.parametrize(
    "expression",
    [
        *(
            f"X | {each}"
            for each in ("int", "float", "length", "list | length", "abs", "round", "hex", "sum")
        ),
        *("X == 801", "801 != X", "X < n", "X + 1", "n * X", "-X", "X is number", "X is odd", "X.a.b | int"),
        *("(X ~ '') | int", "X | string | length", "(X ~ '') == '801'", "('0x' ~ X)[2:]", "[1, 2][X]"),
        *("[1, X] | sum", "[X] | map('int') | first", "(X ~ '').isdigit()", "X | default(0)", "nothing == X"),
    ],
)
def test_whatever_is_computed_from_an_unknown_value_is_unknown(lab, name, expression):
    assert rendered(lab, "{{ " + expression.replace("X", name) + " }}") == "?"


@pytest.mark.parametrize(
    "condition", ["w == 801", "w.a", "not g", "801 in g", "w in [801]", "w in {801: 1}", "[w, 1] | max"]
)
def test_an_unknown_value_decides_nothing(lab, condition):
    with pytest.raises(UsageError, match="an unknown value"):
        rendered(lab, "{% if " + condition + " %}x{% endif %}")


def test_what_is_known_beside_an_unknown_value_is_kept(lab):
    parts = "[n, w] | join(',') | upper", "[n, w] | length", "w | raw + 1", "nothing == 0", "nothing | int"
    assert rendered(lab, " ".join("{{ " + each + " }}" for each in parts)) == "2,? 2 802 False ?"
