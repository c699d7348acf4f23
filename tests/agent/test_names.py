"""Places that are named as source code names them, and names that could mean several things."""

import re
import shutil
import subprocess

import lief
import pytest

import twinrun
from support.programs import compiled, needs

GAME = """
    #include <cstdio>
    #include <string>
    #define KEPT __attribute__((noipa))
    struct Dice {
      static const int faces[2];
      static int count;
      KEPT Dice(int n) { count += n; }
      KEPT int roll(int n) { return n + count; }
      KEPT int roll(int n, int m, unsigned k) { return n + m + k; }
      KEPT int peek(int n) const { return n + 3; }
      KEPT int operator*(int n) { return n + 4; }
      KEPT int operator!=(int n) { return n + 5; }
      KEPT int name(int n, const std::string &text, const char *more) { return n + text.size(); }
    };
    __attribute__((used)) const int Dice::faces[2] = {1, 6};
    int Dice::count = 0;
    namespace { KEPT int hidden(int, int n) { return n + 6; } }
    template <class T> KEPT int twice(int, T n) { return 2 * n; }
    KEPT int loose(int, int n) { return n + 7; }
    int main() {
      Dice dice(1);
      dice.roll(2), dice.roll(3, 0, 0), dice.peek(4), dice * 5, dice != 6, dice.name(7, "", "");
      hidden(0, 8), twice(0, 9), twice(0, 10L), loose(0, 11);
      puts("x");
    }"""
STATIC = "static int next(int n) { volatile int kept = n; return kept + %d; }\n"


def build(lab, compiler, *flags, **sources):
    """Compile the sources into `program`, each as a file of its own."""
    needs(compiler, compiler)
    files = [
        lab.write(name + (".cc" if compiler == "g++" else ".c"), text).name for name, text in sources.items()
    ]
    subprocess.run([compiler, "-w", *files, *flags, "-o", "program"], check=True)


@pytest.fixture(scope="session")
def built_game(tmp_path_factory):
    needs("g++", "g++")
    path = tmp_path_factory.mktemp("game") / "program"
    subprocess.run(["g++", "-O2", "-xc++", "-", "-o", path], input=GAME, text=True, check=True)
    return path


@pytest.fixture
def game(lab, built_game):
    shutil.copy(built_game, "program")


def events(lab, hooks, rest=""):
    result = twinrun.run(lab.probe(f"command: [./program]\ninputs: [program]\n{rest}\nhooks:\n{hooks}"))
    assert result.faults == []
    return list(twinrun.events(result.capture))


def refusal(lab, hooks):
    with pytest.raises(twinrun.UsageError) as error:
        events(lab, hooks)
    return str(error.value)


def test_cpp_functions_are_found_as_people_write_them_without_quotes(lab, game):
    places = [
        "Dice::Dice",
        "Dice::roll(int)",
        "Dice::roll(int, int, unsigned)",
        "Dice::peek(int)",
        "program!Dice::operator*",
        "Dice::operator!=(int)",
        "int Dice::name(int, const std::string &, const char *)",
        "(anonymous namespace)::hidden",
        "twice<int>",
        "twice(int, long)",
        "loose",
    ]
    hooks = "".join(
        f"  h{n}: {{at: {place}, fields: {{n: arg1 as i32}}}}\n" for n, place in enumerate(places, 1)
    )
    assert [(each.hook, each.fields["n"]) for each in events(lab, hooks)] == [
        (f"h{n}", n) for n in range(1, 12)
    ]


@pytest.mark.parametrize("optional", ["false", "true"])
def test_overloads_are_listed_with_their_parameters(lab, game, optional):
    message = refusal(lab, f"  h: {{at: Dice::roll, optional: {optional}}}")
    assert "ambiguous" in message
    listed = re.findall(r"program\+0x\w+  (.*\))", message)
    assert sorted(listed) == ["Dice::roll(int)", "Dice::roll(int, int, unsigned int)"]


@pytest.mark.parametrize(
    ("place", "meant"),
    [("peek", "Dice::peek"), ("Dice::rol", "Dice::roll"), ("Dice::roll(long)", "Dice::roll(int)")],
)
def test_a_cpp_name_that_is_nearly_right_gets_a_suggestion(lab, game, place, meant):
    assert f"Did you mean {meant!r}?" in refusal(lab, f"  h: {place}")


def test_two_statics_of_one_name_are_listed_by_file_and_either_address_can_be_hooked(lab):
    one, other = STATIC % 1 + 'int b(); int main() { puts("x"); next(1); b(); return 0; }', STATIC % 2
    build(lab, "gcc", "-include", "stdio.h", a=one, b=other + "int b() { return next(2); }")
    listed = dict(re.findall(r"(program\+0x\w+)  next, in (\w\.c)", refusal(lab, "  h: next")))
    hooks = "".join(
        f"  {file}: {{at: {place}, fields: {{n: arg0 as i32}}}}\n" for place, file in listed.items()
    )
    assert [(each.hook, each.fields["n"]) for each in events(lab, hooks)] == [("a.c", 1), ("b.c", 2)]


def test_a_static_function_with_the_name_of_an_export_is_ambiguous(lab):
    build(
        lab, "gcc", a='int puts(); static long random(void) { return 4; } int main() { random(); puts("x"); }'
    )
    message = refusal(lab, "  h: random")
    assert "libc.so.6+0x" in message
    assert "random, in a.c" in message


def test_aliases_and_versions_are_not_ambiguous(lab):
    c = """
        int real(int n) { return n; }
        int also(int n) __attribute__((alias("real")));
        int main() { real(1); also(2); free(realpath(".", 0)); puts("x"); }"""
    shutil.copy(compiled(c), "program")
    hooks = "  one: also\n  version: {at: glob}\n  again: libc.so.6!pthread_kill\n  path: libc.so.6!realpath"
    assert [each.hook for each in events(lab, hooks)] == ["one", "one", "path"]


def test_any_place_works_inside_at(lab, game):
    binary = lief.parse("program")
    address = binary.get_symbol("_Z5looseii").value
    pattern = bytes(binary.get_content_from_virtual_address(address, 4)).hex(" ")
    places = [
        "loose(int, int)",
        "program!_Z5looseii",
        f"program+{address:#x}",
        "loos*",
        f"{{pattern: {pattern}}}",
    ]
    fields = "".join(f"      f{n}: at({place})\n" for n, place in enumerate(places))
    fields = re.sub(r"(at\(\{.*)", r"'\1'", fields)
    fields += "      count: i32(at(Dice::count))\n      six: i32(at(Dice::faces+4))"
    (event,) = events(lab, f"  h:\n    at: loose\n    fields:\n{fields}")
    assert list(event.fields.values()) == [f"program+{address:#x}"] * len(places) + [1, 6]


def test_a_wildcard_inside_at_must_match_once(lab, game):
    assert "ambiguous" in refusal(lab, "  h: {at: loose, fields: {f: at(Dice::r*)}}")


def test_a_star_at_the_start_of_a_value_is_told_to_be_quoted(lab):
    assert "starts with * in single quotes" in refusal(lab, "  h: *::roll")
