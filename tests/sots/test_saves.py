import gzip
import random
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.saves import Int64, encode, game, pack, systems
from twinrun.compare.files import Difference, compare_files, read_leaves
from twinrun.errors import UsageError
from twinrun.formats import wrapping
from twinrun.sots.saves import heads, leaves
from twinrun.standin.build import build

PASSWORD = "hunter2secret"


@pytest.fixture
def diff(tmp_path):
    def compare(a, b):
        for name, content in (("a", a), ("b", b)):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else pack(content))
        return compare_files(tmp_path / "a", tmp_path / "b")

    return compare


def test_the_writer_gives_the_published_bytes():
    assert encode([("ResRate", 0.25)]) == b"\x07\0\0\0ResRate\0\0\x80\x3e\0"
    assert encode([("ResTNm", "IND_Waldo")]) == b"\x06\0\0\0ResTNm\x09\0\0\0IND_Waldo\0"
    assert encode([("Summary", [])]).startswith(b"\x07\0\0\0Summary\0\xef\xbe\xef\xbe")


@pytest.mark.parametrize(("name", "other"), [("Sum", 1403033588), ("Checksum", 1163677591)])
def test_a_number_that_happens_to_look_like_a_float_is_told_by_its_counterpart_or_its_name(diff, name, other):
    a, b = ([("Summary", [(name, value)])] for value in (other, 1279472699))
    assert diff(a, b).differences == (Difference(f"/Summary/{name}", str(other), "1279472699"),)


def test_differing_leaves_are_named_by_path_and_typed(diff):
    result = diff(game(), game(mod_count=25, pick="XNC_TrnsMorr2"))
    assert (result.equal, result.format, result.total, result.notes) == (False, "save", 2, ())
    assert result.differences == (
        Difference("/Sim/ModCount", "24", "25"),
        Difference("/Sim/Player[512]/ResTNm", '"IND_Waldo"', '"XNC_TrnsMorr2"'),
    )


def test_only_identical_bytes_are_equal(diff):
    assert diff(game(), game()).equal
    result = diff(pack(game(), 1), pack(game(), 9))
    assert (result.equal, result.differences) == (False, ())
    assert "Only the gzip wrapping differs" in result.notes[0]


def test_an_inserted_player_shifts_nothing_else(diff):
    result = diff(game(), game(players=(16, 20, 32, 496, 512), pick="BIO_GnMod"))
    assert [(found.path, found.a) for found in result.differences] == [
        ("/Sim/PlayerID[20]", None),
        ("/Sim/Player[20]", None),
        ("/Sim/Player[512]/ResTNm", '"IND_Waldo"'),
    ]


def test_players_who_swap_values_are_not_taken_for_each_other(diff):
    def save(*picks):
        return [item for n, pick in enumerate(picks) for item in (("Key", n), ("Fleet", [("To", pick)]))]

    assert [found.path for found in diff(save(1, 2, 3), save(2, 1, 3)).differences] == [
        "/Fleet[0]/To",
        "/Fleet[1]/To",
    ]


def test_one_changed_item_among_equal_ones_is_one_difference(diff):
    result = diff([("L", [(".", 0)] * 50)], [("L", [(".", 0)] * 20 + [(".", 7)] + [(".", 0)] * 29)])
    assert result.differences == (Difference("/L/.[#20]", "0", "7"),)


def test_a_value_that_looks_like_an_end_marker_is_still_a_value(diff):
    (marker,) = struct.unpack("<f", b"\x10\x41\x10\x41")
    result = diff([("F", [("Rate", marker), ("N", 1)])], [("F", [("Rate", 2.5), ("N", 2)])])
    assert result.differences == (Difference("/F/Rate", "9.015884", "2.5"), Difference("/F/N", "1", "2"))


def test_what_cannot_be_parsed_is_compared_as_bytes(diff):
    result = diff(encode(game()) + b"\xff" * 9, encode(game()) + b"\xfe" * 9)
    assert [found.a for found in result.differences] == ["unparsed, 9 bytes"]
    assert "compared as bytes" in result.notes[0]


def test_a_save_cut_short_before_it_was_compressed_is_said_to_be(diff):
    result = diff(game(), gzip.compress(encode(game())[:-4]))
    assert result.differences == (Difference("/Sim", "frame", "frame with no end"),)
    assert "cut short" in result.notes[0]


def test_absurd_nesting_ends_in_a_byte_comparison(diff):
    def nested(value):
        return (
            b"\x01\0\0\0F\0\0\0\xef\xbe\xef\xbe" * 5000 + encode([("N", value)]) + b"\x10\x41\x10\x41" * 5000
        )

    assert "compared as bytes" in diff(nested(1), nested(2)).notes[0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [(lambda data: data[:-20], "truncated"), (lambda data: data[:-8] + bytes(8), "damaged")],
)
def test_broken_gzip_is_refused_even_when_both_are_alike(diff, damage, message):
    with pytest.raises(UsageError, match=message):
        diff(damage(pack(game())), damage(pack(game())))


def test_a_file_that_inflates_past_the_limit_is_refused(diff):
    with pytest.raises(UsageError, match="inflates to more than 256 MiB"):
        diff(gzip.compress(bytes(1 << 20)) * ((wrapping.MAX_BYTES >> 20) + 1), game())


def test_a_changed_password_is_reported_but_not_shown(diff):
    result = diff(game(), game(password="other"))
    assert result.differences == (Difference("/Summary/Slot/Pwd", "(hidden)", "(hidden)"),)


def test_no_damage_near_a_password_exposes_it(diff):
    good = encode(game())
    at = good.index(b"Pwd")
    damaged = [encode(game()[1:]), b"plain text\n", b""]
    damaged += [good[: at - 8] + b"x" + good[at:], good[:20] + b"x" + good[20:]]
    for offset in [0, *range(at - 24, at + 28)]:
        damaged += [good[:offset] + good[offset + size :] for size in (1, 3, 4)]
        damaged += [good[:offset] + filler + good[offset:] for filler in (b"\0", b"x", b"\1\0\0\0", b"xxxxx")]
        damaged += [good[:offset] + byte + good[offset + 1 :] for byte in (b"\0", b"\4", b"x", b"\xff")]
    for data in damaged:
        shown = repr(diff(good, data))
        for part in (PASSWORD[:5], PASSWORD[-5:]):
            assert part not in shown
            assert part.encode().hex(" ") not in shown


def test_leaves_are_read_by_the_paths_that_diff_prints(tmp_path):
    file = tmp_path / "a.sav"
    file.write_bytes(pack(game()))
    assert read_leaves(file, "/Sim/ModCount") == {"/Sim/ModCount": 24}
    assert read_leaves(file, "/Sim/Player[0x200]/ResTNm") == {"/Sim/Player[512]/ResTNm": "IND_Waldo"}
    assert list(read_leaves(file, "/Sim/Player/ResRate").values()) == [0.25] * 4
    assert read_leaves(file, "/Sim/Player[7]/ResTNm") == {}
    assert list(read_leaves(file, "/Summary/Slot/*").values()) == ["Zoë", 1]
    with pytest.raises(UsageError, match="password"):
        read_leaves(file, "/Summary/Slot/Pwd")


def test_a_long_list_of_differences_is_capped_and_counted(diff):
    result = diff([("L", [(".", n) for n in range(1500)])], [("L", [(".", -1 - n) for n in range(1500)])])
    assert (len(result.differences), result.total) == (1000, 1500)


names = st.text("abcXYZ_./[~", min_size=1, max_size=9)
values = st.one_of(
    st.integers(-(10**8), 10**8),
    st.integers(1, 4000).map(lambda n: n / 8),
    st.integers(1 << 32, 1 << 36).map(Int64),
    st.booleans(),
    st.text("abc é€\n", min_size=1, max_size=20),
    st.integers(0, 99).map(lambda seed: random.Random(seed).randbytes(2500)),
)
trees = st.recursive(
    st.lists(st.tuples(names, values), max_size=5),
    lambda inner: st.lists(st.tuples(names, values | inner), max_size=5),
    max_leaves=8,
)


def at_depth(items, depth):
    if depth == 0:
        return [value for _, value in items if not isinstance(value, list)]
    return [leaf for _, value in items if isinstance(value, list) for leaf in at_depth(value, depth - 1)]


@given(trees)
def test_every_written_leaf_is_read_back_under_a_path_of_its_own(tree):
    data = encode([("Top", tree)])
    for depth in range(4):
        found = leaves.read(data, "/Top" + "/*" * (depth + 1))
        read = [value[:2500] if isinstance(value, bytes) else value for value in found.values()]
        assert read == at_depth(tree, depth)
        for path, value in found.items():
            assert leaves.read(data, path)[path] == value


@given(st.integers(0, 29), st.integers(0, 29), st.integers(0, 4))
def test_a_removal_and_a_change_are_reported_as_just_those(removed, changed, field):
    before, after = systems(30, 6), systems(30, 6)
    name, _ = after[2 * changed + 1][1][field]
    after[2 * changed + 1][1][field] = (name, "changed")
    del after[2 * removed : 2 * removed + 2]
    expected = {f"/SysID[{16 * removed}]", f"/Sys[{16 * removed}]"}
    expected |= {f"/Sys[{16 * changed}]/{name}"} if changed != removed else set()
    assert {found.path for found in leaves.compare(encode(before), encode(after))} == expected


splices = st.binary(max_size=6) | st.sampled_from([b"\xef\xbe\xef\xbe", b"\x10\x41\x10\x41", b"\1\0\0\0."])


@given(trees, st.lists(st.tuples(st.integers(0, 400), st.integers(0, 8), splices), min_size=1, max_size=4))
def test_any_damage_gives_a_difference_and_no_crash(tree, edits):
    good = bad = encode([("Top", tree), *systems(3, 4)])
    for at, size, splice in edits:
        bad = bad[:at] + splice + bad[at + size :]
    assert any(isinstance(found, Difference) for found in leaves.compare(good, bad)) == (good != bad)
    leaves.read(bad, "/*/*")


@pytest.mark.parametrize("shift", range(0, 24, 4))
def test_a_long_flat_frame_is_read_across_the_parts_that_it_is_scanned_in(diff, monkeypatch, shift):
    monkeypatch.setattr(heads, "_AT_ONCE", 7 + shift)
    before = [leaf for _, frame in systems(100, 6)[1::2] for leaf in frame] + [("N" * 64, [("Pwd", "x")])]
    after = [*before[:100], ("New", 1), *before[100:400], (before[400][0], -1), *before[401:]]
    found = diff([("Top", before)], [("Top", after)]).differences
    assert [(each.path, each.b) for each in found] == [("/Top/New", "1"), ("/Top/Quality0[#80]", "-1")]


@pytest.mark.parametrize(("size", "read"), [(64, True), (65, False)])
def test_a_name_has_at_most_64_characters(size, read):
    assert bool(leaves.read(encode([("Top", [("N" * size, 1)])]), "/Top/*")) == read


def test_the_stand_ins_saves_are_read_whole():
    first, second = build().saves / "turn1-state.sav", build().saves / "ref-turn2.sav"
    result = compare_files(first, second)
    assert result.notes == ()
    assert Difference("/Sim/ModCount", "0", "12") in result.differences
    assert list(read_leaves(second, "/Sim/PlayerID").values()) == [16, 32, 496, 512]
    assert read_leaves(second, "/Sim/Player[32]/ResTNm") == {"/Sim/Player[32]/ResTNm": "IND_Waldo"}
