"""Reading probes, and the errors for those that are wrong."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinrun import UsageError, numbers, yamlfile
from twinrun.guests import registry
from twinrun.probe.hooks import expressions
from twinrun.probe.load import load_probe
from twinrun.probe.plan import make_plan
from twinrun.running.pins import bind_pins

HOOK = "command: [x]\nhooks:\n  h:\n    at: f\n    fields: {seed: arg0, id: arg1}\n"


def plan(lab, text, **variables):
    made = make_plan(load_probe(lab.probe(text), variables))
    return bind_pins(made).instrument if made.has_pins else made


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("command: [x]\noutptus: [a]", 2, "Did you mean 'outputs'?"),
        (HOOK + "    pinn: seed", 6, "Did you mean 'pin'?"),
        (HOOK + "    pin: sede", 6, "Did you mean 'seed'?"),
        ("command: [x]\ninputs:\n  - probe.yaml\n  - gone.sav", 4, "gone.sav does not exist"),
        ("outputs: [a]", 1, "command: this key is required"),
        ("command: perl -e 1", 1, "expected a list"),
        ("command: [x]\ncommand: [y]", 2, "repeated"),
        ("command: [x]\n\tinputs: []", 2, "not valid YAML"),
        ("command: [x]\n\tinputs: []", 2, "not tabs"),
        ("```yaml\ncommand: [x]\n```", 1, "Markdown fence"),
        ("description:\xa0a\ncommand: [x]", 2, "Line 1 has a no-break space"),
        ("command: [x", 1, "brackets"),
        ("command: [x]\ntarget:\n  addresses: addresses.json", 3, "`address_files`"),
        ('command: ["C:\\Games\\x.exe"]', 1, "single quotes"),
        ('command: ["C:\\temp\\new.exe"]', 1, "single quotes"),
        ('command: [x]\noutputs: ["saves\\turn.sav"]', 2, "single quotes"),
        ("command: [x]\nsteps:\n  - wait_ouput: a", 3, "Did you mean 'wait_output'?"),
        ("command: [x]\nsteps:\n  - send: a\n    timout: 1", 4, "Did you mean 'timeout'?"),
        ("command: [x]\nsteps:\n  - wait_hook: nope", 3, "no hook 'nope'"),
        (HOOK + "    pin: {field: seed, value: 0123}", 6, "ambiguous"),
        (HOOK + "    pin: {field: seed, values: [e70a4703]}", 6, "write 0xe70a4703"),
        (HOOK + "    pin: {field: seed, value: 0x100000000}", 6, "does not fit"),
        (HOOK + "    pin: {field: seed, values: 32=1}", 6, "need `by`"),
        (HOOK + "    pin: {field: seed, by: id, values: {32: 1, 0x20: 2}}", 6, "exactly one entry"),
        (HOOK.replace("arg0", "[this+4]"), 5, "u32(this+4)"),
        (HOOK.replace("arg0", "u32(0xaf6e58)"), 5, "must be rebased"),
        (HOOK.replace("arg0", "arg0 as int"), 5, "expected a type"),
        (HOOK.replace("seed", "seq"), 5, "choose another name"),
        (HOOK.replace("at: f", "at: f+955"), 4, "ambiguous"),
        (HOOK + "    within: other", 6, "no other hook"),
        ("command: [x]\ninclude: probe.yaml", None, "includes itself"),
        ("vars: {a: '${b}${b}', b: '${a}'}\ncommand: ['${a}']", 1, "defined by itself"),
        ("command: " + "[" * 5000, None, "nests deeper"),
        ("command: [x]\n#" + "x" * yamlfile.MAX_BYTES, None, "larger than"),
        (
            "a: &a [x, x, x, x, x, x]\n"
            + "".join(f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
            None,
            "values",
        ),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_mistake_is_refused_with_its_cause_and_its_line(lab, text, line, message):
    with pytest.raises(UsageError) as error:
        plan(lab, text)
    assert message in str(error.value)
    assert line is None or f"probe.yaml:{line}: " in str(error.value)


@pytest.mark.parametrize("written", ["00401000", "0x401000", "0X00401000", "401000h", "sub_401000", "401000"])
def test_an_address_is_hexadecimal_however_it_is_pasted(lab, written):
    assert plan(lab, HOOK.replace("at: f", f"at: {written}")).instrument["places"][0]["address"] == "0x401000"


def test_words_that_yaml_would_convert_stay_as_typed(lab):
    words = ["off", "no", "010", "1.10", "1e3", "null", "~", "12:30", "2020-01-01", "${HOME}"]
    assert plan(lab, "command:\n" + "".join(f"  - {word}\n" for word in words)).workload["command"] == words


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_probe_saved_by_notepad_reads_as_a_clean_one(lab, encoding):
    text = HOOK.replace("[x]", "[é]")
    clean = plan(lab, text)
    (lab.folder / "probe.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    saved = make_plan(load_probe("probe.yaml"))
    assert (saved.workload, saved.instrument) == (clean.workload, clean.instrument)


def test_includes_merge_and_their_paths_count_from_themselves(lab):
    lab.write("shared/start.sav", "x")
    lab.write("shared/base.yaml", HOOK + "inputs: start.sav\n")
    made = plan(lab, "include: shared/base.yaml\nhooks: {h: {fields: {more: ret}}}")
    assert list(made.blobs.values()) == [lab.folder / "shared/start.sav"]
    assert list(made.probe.spec.hooks["h"].fields) == ["seed", "id", "more"]


def test_a_probe_says_exactly_which_unknowns_it_needs_and_takes_them_from_the_site_file(lab):
    text = """
        site: site.yaml
        vars: {game: {unknown: the program}, flags: {unknown: its switches}, spare: {unknown: unused}}
        command: ["${game}.exe", "${flags}"]"""
    with pytest.raises(UsageError, match=r"know:\n  game: the program\n  flags: its switches\n.*site.yaml"):
        plan(lab, text)
    lab.write("site.yaml", "vars: {game: a, flags: [-x, -y]}")
    assert plan(lab, text).workload["command"] == ["a.exe", "-x", "-y"]
    assert plan(lab, text, game="b").workload["command"][0] == "b.exe"


def test_the_command_line_gives_the_cause_and_the_status(lab, start_sshd, closed_port):
    assert "probe.yaml:2: " in lab.cli("check", lab.probe("command: [x]\nhoks: {}"), status=2).stderr
    assert (
        "'nonesuch' is not on the guest's PATH"
        in lab.cli("run", lab.probe("command: [nonesuch]"), status=2).stderr
    )
    registry.add(start_sshd().guest("vm140", port=closed_port))
    failure = lab.json("check", lab.probe("command: [echo, x]"), "--guest", "vm140", status=3)
    assert failure["verdict"] == "inconclusive"
    assert "vm140" in failure["error"]
    assert "refused" in failure["error"].lower()


@given(st.integers(0, 2**64 - 1))
def test_a_number_is_read_as_written_or_refused(number):
    assert numbers.integer(str(number)) == numbers.integer(hex(number)) == number
    assert numbers.address(f"0{number:08x}") == numbers.address(hex(number)) == number
    with pytest.raises(ValueError, match="ambiguous"):
        numbers.integer(f"0{number:x}")


WORDS = [
    "arg1",
    "this",
    "ret",
    "u32(",
    "ptr(",
    "at(",
    ")",
    "+",
    "-",
    "*",
    "4",
    "0x10",
    "08",
    " as ",
    "f32",
    "g",
    "é",
    "[",
]


@given(st.lists(st.sampled_from(WORDS), max_size=9).map("".join))
def test_an_expression_parses_into_known_parts_or_is_refused_with_a_reason(text):
    with contextlib.suppress(ValueError):
        expr, kind = expressions.parse(text, lambda _: {"op": "place", "index": 0})
        assert kind in expressions.SIZES
        assert text.count("(") == text.count(")")
        assert sum(part["op"] in "+-*" for part in expressions.parts(expr)) == sum(map(text.count, "+-*"))


KEYS = st.sampled_from(
    [
        "command",
        "hooks",
        "at",
        "fields",
        "pin",
        "steps",
        "inputs",
        "vars",
        "control",
        "include",
        "site",
        "call",
        "x",
    ]
)
SHAPES = st.recursive(
    st.sampled_from(["x", "arg0", "1", "${x}", "", "stop"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


def test_no_shape_of_file_gives_a_traceback(lab):
    @given(st.dictionaries(KEYS, SHAPES, max_size=3), SHAPES)
    def attempt(top, hook):
        for data in ({"command": ["x"], **top}, {"command": ["x"], "hooks": {"h": hook}}):
            try:
                made = make_plan(load_probe(lab.probe(repr(data))))
            except UsageError as error:
                said = error.cause
            else:
                said = made.workload["command"]
            assert said

    attempt()


def test_a_home_that_cannot_be_written_is_an_error_that_names_it(lab, monkeypatch):
    monkeypatch.setenv("TWINRUN_HOME", str(lab.write("a-file", "")))
    assert "a-file" in lab.cli("run", lab.probe("command: [echo, x]"), status=3).stderr
