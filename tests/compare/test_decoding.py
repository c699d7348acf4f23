"""A probe's `decode` command explains differences. It runs when an output is collected, and decides nothing."""

import json
import sys
from pathlib import Path

import pytest

import twinrun
from twinrun.captures.decoded import decoding_of, readable_output
from twinrun.captures.verify import verify
from twinrun.compare.values import read_value
from twinrun.errors import UsageError
from twinrun.probe.outcomes.values import ValueSpec

PYTHON = json.dumps(sys.executable)
DECODER = """
    import json, sys
    open("ran", "a").write("x")
    save = open(sys.argv[1], "rb").read()
    assert save == sys.stdin.buffer.read()
    open(sys.argv[1], "w").write("spoiled")
    print(json.dumps({"gold": save[1], "turn": save[2]}))
"""
GAME = r"""
    int main(int count, char **words) {
        FILE *save = fopen("game.sav", "wb");
        fputc(0, save);
        for (int n = 1; n < count; n++) fputc(atoi(words[n]), save);
        return fclose(save);
    }
"""


def probe(lab, decode=f'[{PYTHON}, decode.py, "{{file}}"]', more=""):
    lab.probe("", GAME)
    lab.write("decode.py", DECODER)
    return lab.write(
        "probe.yaml",
        f"""
        vars: {{gold: 5, padding: 0}}
        command: [./program, "${{gold}}", "7", "${{padding}}"]
        inputs: [program]
        outputs: [game.sav]
        decode: {{file: "*.sav", command: {decode}}}
        {more}""",
    )


def run(path, **variables):
    return twinrun.run(path, arm="bare", variables=variables).capture


def test_the_decoded_form_explains_a_difference_and_the_bytes_decide_it(lab):
    path = probe(lab)
    first, richer, padded = run(path), run(path, gold="6"), run(path, padding="1")
    assert first.output("game.sav").read_bytes() == bytes([0, 5, 7, 0])
    assert verify(first.folder) == []
    (place,) = twinrun.diff(first.folder, richer.folder).differences
    assert (place.path, place.a, place.b) == ("game.sav:/gold", "5", "6")
    hidden = twinrun.diff(first.folder, padded.folder)
    assert (hidden.equal, hidden.differences[0].path) == (False, "game.sav:bytes 0x3-0x3")
    assert "The decoded forms are equal" in hidden.notes[0]
    assert read_value(richer, ValueSpec.model_validate({"leaf": "/gold"})) == 6
    lab.cli("show", first.folder)
    assert Path("ran").read_text() == "xxx"

    lab.write("decode.py", DECODER + "    # It may now print something else.\n")
    later = run(path, gold="6")
    assert later.fingerprint == richer.fingerprint
    assert "same decode command" in twinrun.diff(first.folder, later.folder).notes[0]


def test_the_path_of_the_copy_is_no_difference(lab):
    path = probe(lab, """[sh, -c, 'echo "$0"; od -An -tu1', "{file}"]""")
    a, b = run(path), run(path, gold="6")
    assert readable_output(a, "game.sav").read_text().split() == ["game.sav", "0", "5", "7", "0"]
    assert [place.path for place in twinrun.diff(a.folder, b.folder).differences] == ["game.sav:line 2"]


def test_outputs_with_the_same_bytes_each_get_their_own_command(lab):
    text = """
        command: [sh, -c, "echo x | tee a b c"]
        outputs: [a, b, c]
        decode: [{file: a, command: [echo, first]}, {file: b, command: [echo, second]}]"""
    capture = run(lab.write("probe.yaml", text))
    assert [readable_output(capture, name).read_text() for name in "abc"] == ["first\n", "second\n", "x\n"]


@pytest.mark.parametrize(
    ("command", "failure"),
    [
        ('[sh, -c, "echo bad magic >&2; exit 3"]', "exited with 3: bad magic"),
        ('["true"]', "printed nothing"),
        ('[sleep, "100"], timeout: 0.1', "did not end within 0.1 s"),
        ('[head, -c, "2000000", /dev/zero]', "printed over 1 MiB"),
    ],
)
def test_a_command_that_fails_loses_no_run(lab, command, failure, monkeypatch):
    monkeypatch.setattr("twinrun.running.decoding.MAX_BYTES", 1 << 20)
    path = probe(lab, command)
    a, b = run(path), run(path, gold="6")
    assert decoding_of(a, "game.sav").failure == failure
    found = twinrun.diff(a.folder, b.folder)
    assert found.differences[0].path == "game.sav:bytes 0x1-0x1"
    assert failure in found.notes[0]


def test_a_missing_command_is_refused_before_the_run(lab):
    with pytest.raises(UsageError, match=r"probe\.yaml:5: there is no program \./absent"):
        run(probe(lab, "[./absent]"))
    assert not list(lab.captures.glob("*/outputs"))


def test_a_match_scores_the_decoded_forms_and_is_decided_by_the_bytes(lab):
    path = probe(
        lab, more="engine: {command: [cp, mine, game.sav], inputs: [mine, start.sav], from: start.sav}"
    )
    Path("start.sav").write_bytes(bytes([0, 1, 6, 0]))

    def match(*save):
        Path("mine").write_bytes(bytes(save))
        result = twinrun.match(path, seeds=1)
        (sample,) = result.samples
        return result.verdict, [place.path for place in sample.differences], sample.score.closed

    assert match(0, 4, 7, 0) == ("departs", ["game.sav:/gold"], 1)
    assert match(0, 5, 7, 1) == ("departs", ["game.sav:bytes 0x3-0x3"], 2)
    assert match(0, 5, 7, 0) == ("matches", [], 2)


def test_a_match_sees_through_a_compression_but_not_past_another_header(lab):
    packer = """
        import lzma, sys
        header, body = (word.encode() for word in sys.argv[1:])
        sys.stdout.buffer.write(header + lzma.compress(body, preset=%d))"""
    lab.write("original.py", packer % 0)
    lab.write("engine.py", packer % 1)
    text = f"""
        vars: {{header: OTTX, body: a=1}}
        command: [{PYTHON}, original.py, OTTX, a=1]
        inputs: [original.py]
        engine: {{command: [{PYTHON}, engine.py, "${{header}}", "${{body}}"], inputs: [engine.py]}}"""

    def paths(**variables):
        result = twinrun.match(lab.write("probe.yaml", text), seeds=1, variables=variables)
        return result.verdict, [place.path for place in result.samples[0].differences]

    assert paths() == ("matches", [])
    assert paths(body="a=2") == ("departs", ["stdout:line 1"])
    assert paths(header="OTTY") == ("departs", ["stdout:(header):bytes 0x3-0x3"])
