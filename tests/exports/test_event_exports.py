import csv
import io
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import twinrun
from twinrun import UsageError
from twinrun.captures.columns import TypedColumn
from twinrun.captures.values import CODES
from twinrun.exports.cells import cells, csv_cell, json_cell
from twinrun.exports.export import export

SOURCE = r"""
#define HOOKED __attribute__((noinline))
volatile int sink;
HOOKED int step(int number) { sink += number; return sink * 0 - number; }
HOOKED void word(const char *text, float *amount) { sink += !text + !amount; }
HOOKED void leave(int code) { sink += code; exit(0); }
int main(int argc, char **argv) {
    const char *texts[] = {"=1+1", "say \"hi\",\r\n100%s", "caf\xc3\xa9", "", 0};
    for (int i = 0; i < 5; i++) { word(texts[i], &(float){i - 0.5f}); step(i); }
    for (int i = 5; i < atoi(argv[1]); i++) { step(i); if (i % 9999 == 0) word("x", 0); }
    puts("done");
    leave(0);
}
"""
PROBE = """
command: [./program, "${calls}"]
inputs: [program]
vars: {calls: 5}
hooks:
  step: {at: step, fields: {number: arg0, result: ret as i32}}
  word: {at: word, fields: {text: {string: arg0}, amount: f32(arg1), raw: {bytes: arg1, size: 4}}}
  leave: {at: leave, fields: {code: arg0, result: ret as i32}, pin: {field: code, value: 3}}
"""


@pytest.fixture
def run(lab):
    lab.probe("", SOURCE)
    return lambda **options: twinrun.run(lab.write("probe.yaml", PROBE), **options).capture


def test_csv_keeps_text_as_text_and_gaps_apart_from_empty_cells(run):
    export(run(arm="pin"), out := io.BytesIO(), format="csv")
    rows = list(csv.DictReader(io.StringIO(out.getvalue().decode(), newline="")))
    words = [row for row in rows if row["hook"] == "word"]
    assert [row["text"] for row in words] == ["'=1+1", 'say "hi",\r\n100%s', "café", "", "(unreadable)"]
    assert (words[0]["amount"], words[0]["raw"], words[0]["number"]) == ("-0.5", "0x000000bf", "")
    assert [row["result"] for row in rows[1::2]] == ["0", "-1", "-2", "-3", "-4"]
    assert [rows[-1][name] for name in ("result", "observed", "used", "pinned")] == [
        "(never returned)",
        "0",
        "3",
        "true",
    ]
    assert {row["pinned_run"] for row in rows} == {"true"}


def test_every_form_of_many_events_holds_the_same_values_in_the_same_order(lab, run):
    capture = run(variables={"calls": "70000"})
    events = [each.as_json() for each in twinrun.events(capture)]
    assert [each["seq"] for each in events] == list(range(70013))
    assert [each["result"] for each in events if each["hook"] == "step"] == list(range(0, -70000, -1))
    assert list(map(json.loads, lab.cli("show", capture.folder, "--jsonl").stdout.splitlines())) == events

    export(capture, "events.jsonl")
    lines = (lab.folder / "events.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [each | {"pinned_run": False} for each in events]

    export(capture, "events.parquet")
    table = pq.read_table("events.parquet")
    assert table["seq"].to_pylist() == list(range(70013))
    assert table["number"].to_pylist() == [each.get("number") for each in events]
    assert (str(table["result"].type), table["amount"][0].as_py(), table["raw"][0].as_py()) == (
        "int32",
        -0.5,
        b"\0\0\0\xbf",
    )
    assert (table["text"][8].as_py(), json.loads(table["(gaps)"][8].as_py())) == (
        None,
        {"text": {"gap": "unreadable"}},
    )
    assert json.loads(table.schema.metadata[b"twinrun"])["pinned"] is False

    with lab.start("show", capture.folder, "--jsonl") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)


def test_a_failed_export_leaves_the_earlier_file_and_never_writes_into_the_capture(lab, run):
    capture, earlier = run(), lab.write("events.csv", "earlier")
    for to, options, cause in [
        (earlier, {"hooks": ["stp"]}, "no hook 'stp'"),
        (earlier, {"format": "ai-seed"}, "no seeds"),
        (capture.folder / "events.csv", {}, "never changes"),
        ("missing/events.csv", {}, "Cannot write"),
    ]:
        with pytest.raises(UsageError, match=cause):
            export(capture, to, **options)
    assert (earlier.read_text(), list(lab.folder.glob(".twinrun*"))) == ("earlier", [])
    capture.output("stdout").write_text("forged")
    assert "damaged" in lab.cli("export", capture.folder, status=2).stderr


def test_the_export_of_an_unsound_run_says_so_in_its_file_and_its_exit_status(lab):
    capture = twinrun.run(lab.probe("command: [sh, -c, 'echo x; exit 4']")).capture
    assert "exit_code" in lab.json("export", capture.folder, status=3)["faults"][0]


def test_show_ledger_and_export_take_the_newest_capture_and_show_stops_at_its_limit(lab, run):
    run()
    newest = run(variables={"calls": "7"})
    assert lab.json("export")["capture"] == lab.json("show")["id"] == newest.manifest["id"]
    assert newest.folder.name in lab.cli("ledger", status=2).stderr
    lines = lab.cli("show", "--jsonl").stdout.splitlines()
    for limit in (0, 3, 99):
        assert lab.cli("show", "--jsonl", "--limit", limit).stdout.splitlines() == lines[:limit]


def test_show_gives_a_pointer_by_the_name_that_the_probe_has_for_it(lab):
    source = 'void take(void *at) {} int main() { take(take); puts("done"); }'
    twinrun.run(lab.probe("hooks: {take: {at: take, fields: {at: arg0 as ptr}}}", source))
    assert "at=take" in lab.cli("show").stdout


@given(
    arrays(
        st.sampled_from([np.dtype(code) for code in CODES.values()]), array_shapes(max_dims=2, max_side=4)
    ),
    st.sampled_from([json_cell, csv_cell]),
)
def test_a_column_of_numbers_is_spelled_as_each_of_them_would_be(values, spell):
    assert cells(TypedColumn(values), spell) == list(map(spell, values.tolist()))
