import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinrun.compare.files import Difference, compare_files, read_leaves
from twinrun.errors import UsageError
from twinrun.formats import json_keys, wrapping
from twinrun.formats.align import gaps
from twinrun.formats.json_keys import MAX_DEPTH


@pytest.fixture
def diff(tmp_path):
    def compare(a, b):
        (tmp_path / "a").write_bytes(a)
        (tmp_path / "b").write_bytes(b)
        return compare_files(tmp_path / "a", tmp_path / "b")

    return compare


@given(st.lists(st.integers(0, 4), max_size=60), st.lists(st.integers(0, 4), max_size=60))
def test_filling_the_gaps_turns_one_sequence_into_the_other(a, b):
    patched = list(a)
    for left, right in reversed(list(gaps(a, b))):
        patched[left.start : left.stop] = b[right.start : right.stop]
    assert patched == b


def test_text_gets_a_line_diff_also_inside_gzip(diff):
    result = diff(b"a\nb\nc\nd\n", gzip.compress(b"new\na\nb\nC\xff\nd\n"))
    assert result.format == "text"
    assert result.differences == (Difference("line 1 of b", None, "new"), Difference("line 3", "c", "C\\xff"))


def test_line_endings_are_spelled_out_when_nothing_else_differs(diff):
    result = diff(b"a\r\n", b"a\n")
    assert result.differences == (Difference("line 1", "a\\r\\n", "a\\n"),)
    assert result.notes == ("Only the line endings differ.",)


def test_a_long_line_is_shown_around_its_difference(diff):
    (found,) = diff(b"x" * 9000 + b"LEFT" + b"y" * 9000, b"x" * 9000 + b"RIGHT" + b"y" * 9000).differences
    assert "LEFT" in found.a
    assert "RIGHT" in found.b
    assert len(found.a) < 250


def test_json_gets_a_key_diff_that_tells_one_from_true(diff):
    a = {"n": 1, "f": 1, "a/b": [{"x": 1}, {"x": 2}], "gone": None, "nan": float("nan")}
    b = {"n": True, "f": 1.0, "a/b": [{"x": 0}, {"x": 1}, {"x": 2}], "nan": float("nan")}
    result = diff(json.dumps(a).encode(), json.dumps(b).encode("utf-8-sig"))
    assert result.format == "json"
    assert result.differences == (
        Difference("/n", "1", "true"),
        Difference("/f", "1", "1.0"),
        Difference("/a~1b/0", None, "object of 1"),
        Difference("/gone", "null", None),
    )


@pytest.mark.parametrize(
    ("other", "notes"),
    [(b'{"b":2,"\\u0061":1}', 1), (b'{"a":1}\n{"b":2}', 0), (b'{"a":"\xff"}', 0), (b"[" * 100_000, 0)],
    ids=["respelled", "lines", "not UTF-8", "endless"],
)
def test_json_with_no_key_to_blame_is_compared_by_line(diff, other, notes):
    result = diff(b'{"a":1,"b":2}', other)
    assert (result.equal, result.differences[0].path, len(result.notes)) == (False, "line 1", notes)


@pytest.mark.parametrize(("depth", "path"), [(MAX_DEPTH, "/0" * MAX_DEPTH), (MAX_DEPTH + 1, "line 1")])
def test_json_is_compared_by_key_down_to_its_limit_of_nesting(diff, depth, path):
    a, b = (b"[" * depth + leaf + b"]" * depth for leaf in (b"1", b"2"))
    assert diff(a, b).differences[0].path == path


WORDS = st.sampled_from(["", "NaN", "Infinity", "9E-0777000", "a/~", "é"])
DOCUMENTS = st.recursive(
    st.sampled_from([None, True, 1, 1.0, 10**30, -0.0, 0, float("nan"), float("-inf")]) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@given(DOCUMENTS, DOCUMENTS, st.booleans())
def test_json_differs_by_key_exactly_when_its_values_do(a, b, same):
    b = a if same else b
    ours, theirs = json.dumps([a]), json.dumps([b], indent=1, sort_keys=True, ensure_ascii=False)
    found = list(json_keys.compare(ours.encode(), theirs.encode()))
    by_key = isinstance(found[0], Difference) and found[0].path.startswith("/")
    assert by_key == (json.dumps(a, sort_keys=True) != json.dumps(b, sort_keys=True))
    if not isinstance(a, list | dict):
        assert repr(json_keys.read(ours.encode(), "/0")) == repr({"/0": a})


def test_a_stored_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(wrapping.MAX_BYTES + 1)
    with pytest.raises(UsageError, match="is more than 256 MiB"):
        compare_files(tmp_path / "large", tmp_path / "large")


@pytest.mark.parametrize(
    "other", [b'{"Pwd":"sesame2"}', b"{}", b"[1]", b'{"Pwd":\n "sesame"}', b'{"Pwd":\n "sesame', b"\0"]
)
def test_a_password_in_json_is_not_shown(diff, other):
    result = diff(b'{"Pwd":\n"sesame"}', other)
    assert result.differences
    assert "sesame" not in repr(result)


def test_json_leaves_are_read_by_pointer(tmp_path):
    file = tmp_path / "out"
    file.write_text('{"players": [{"pick": "A", "Pwd": "x"}, {"pick": 2.5}]}')
    assert read_leaves(file, "/players/1/pick") == {"/players/1/pick": 2.5}
    assert read_leaves(file, "/players/*/*") == {"/players/0/pick": "A", "/players/1/pick": 2.5}
    file.write_text("words")
    with pytest.raises(UsageError, match="no leaves"):
        read_leaves(file, "/players")


def test_other_files_get_byte_ranges(diff):
    result = diff(bytes(40), bytes(4) + b"\1\0\2" + bytes(32) + b"\3")
    assert result.differences == (
        Difference("bytes 0x4-0x6", "00 00 00", "01 00 02"),
        Difference("bytes 0x27-0x27", "00", "03"),
    )
    assert diff(b"\0\1\2", b"\0\1\xff\2").differences == (Difference("bytes 0x2-0x2", None, "ff"),)


def test_a_missing_file_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="Cannot read"):
        compare_files(tmp_path / "a", tmp_path)


def install(folder, monkeypatch, module, source):
    (folder / f"{module}.py").write_text(source)
    info = folder / f"{module}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[twinrun.formats]\nlap = {module}:FORMAT\n")
    monkeypatch.syspath_prepend(folder)


def test_a_format_plugs_in_but_cannot_call_different_files_equal(diff, tmp_path, monkeypatch):
    source = """
from twinrun.formats.base import Difference, Format
def compare(a, b):
    if a[3] != b[3]:
        yield Difference("/laps", str(a[3]), str(b[3]))
FORMAT = Format("lap", lambda data: data.startswith(b"LAP"), compare)
"""
    install(tmp_path, monkeypatch, "lap_format", source)
    result = diff(b"LAP\1", b"LAP\2")
    assert (result.format, result.differences) == ("lap", (Difference("/laps", "1", "2"),))
    unseen = diff(b"LAP\1a", b"LAP\1b")
    assert (unseen.equal, unseen.differences) == (False, (Difference("bytes 0x4-0x4", "61", "62"),))


def test_a_format_that_does_not_load_is_named(diff, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, "broken_format", "import no_such_module")
    with pytest.raises(UsageError, match="broken_format"):
        diff(b"a", b"b")


def test_dense_changes_and_an_insertion_among_them_are_counted_exactly(diff):
    before = [b"%d\n" % number for number in range(3000)]
    after = [b"x" + line if number % 2 else line for number, line in enumerate(before)]
    after.insert(2000, b"new\n")
    assert diff(b"".join(before), b"".join(after)).total == 1501
