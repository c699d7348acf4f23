"""The score of two files: baseline, closed, regressed and remaining, in leaves."""

import json
import random

import pytest

import twinrun
from support import saves
from twinrun.compare.files import MAX_COUNTED
from twinrun.compare.score import LeafCounts, leaf_group, score_files


def scored(folder, oracle, mine, start, copied=(), write=saves.pack):
    for name, content in {"oracle": oracle, "mine": mine, "start": start}.items():
        (folder / name).write_bytes(write(content))
    return score_files(folder / "oracle", folder / "mine", folder / "start", copied)


def as_json(value):
    return json.dumps(value).encode()


def counts(score):
    return score.baseline, score.closed, score.regressed, score.remaining


def test_a_turn_is_scored_on_the_command_line(lab):
    scored(
        lab.folder,
        saves.game(mod_count=24, pick="XNC"),
        saves.game(mod_count=24, extra=[("Stray", 1)]),
        saves.game(mod_count=12),
    )
    found = lab.json("diff", "oracle", "mine", "--from", "start", status=1)["score"]
    assert [found[key] for key in ("baseline", "closed", "regressed", "remaining")] == [2, 1, 1, 2]
    assert found["groups"][0] == {"path": "/Sim/Player[*]/ResTNm", "remaining": 1, "regressed": 0}
    text = lab.cli("diff", "oracle", "mine", "--from", "start", "--copied", "/Sim/ModCount", status=1).stdout
    assert "Score, in leaves: baseline 1, closed 0, regressed 1, remaining 2." in text
    assert "counted apart: baseline 1, closed 1, regressed 0, remaining 0." in text


def test_each_leaf_of_a_missing_or_added_frame_counts(tmp_path):
    start, oracle = saves.game(players=(16, 32, 40)), saves.game(players=(16, 32, 512))
    score = scored(tmp_path, oracle, saves.game(players=(16, 32, 512, 600), pick="Other"), start)
    assert counts(score) == (8, 7, 4, 5)
    assert score.remaining_leaves[0] == "/Sim/Player[512]/ResTNm"
    assert "/Sim/Player[600]/Human" in score.regressed_leaves


def test_leaves_are_counted_past_the_limit_of_a_diff(tmp_path):
    size = MAX_COUNTED + 100
    oracle, start = ({f"k{n}": value for n in range(size)} for value in (1, 2))
    assert counts(scored(tmp_path, oracle, start | {"k7": 1}, start, write=as_json)) == (size, 1, 0, size - 1)
    big = saves.game(extra=[("Galaxy", saves.systems(201, 100))])
    assert counts(scored(tmp_path, big, saves.game(), saves.game())) == (20_100, 0, 0, 20_100)


def test_an_added_element_that_only_moves_is_neither_closed_nor_regressed(tmp_path):
    oracle, start, mine = [1, 2, 3, 4, 5, 6, 7], [2, 3, 4, 5, 6, 7, 99], [1, 2, 3, 4, 5, 6, 7, 99]
    assert counts(scored(tmp_path, oracle, mine, start, write=as_json)) == (2, 1, 0, 1)


def test_an_empty_frame_and_a_change_of_kind_are_counted(tmp_path):
    oracle = {"fleets": [], "pick": {"id": 1, "name": "a"}}
    score = scored(tmp_path, oracle, {"pick": None}, oracle, write=as_json)
    assert score.remaining_leaves == ("/fleets", "/pick/id", "/pick/name", "/pick")
    assert counts(scored(tmp_path, saves.game(extra=[("Empty", [])]), saves.game(), saves.game())) == (
        1,
        0,
        0,
        1,
    )


def test_the_lines_of_a_text_are_its_leaves(tmp_path):
    assert counts(scored(tmp_path, "a\nb\nc\n", "a\nb\nx\n", "a\ny\nc\n", write=str.encode)) == (1, 1, 1, 1)


@pytest.mark.parametrize(
    ("path", "copied"),
    [
        ("/Sim/Player", 1),
        ("/Sim/Player[512]/ResTNm", 1),
        ("/*/Player[*]/*", 1),
        ("/Sim/Player[51]", 0),
        ("/Sim/Play", 0),
    ],
)
def test_copied_leaves_are_counted_apart(tmp_path, path, copied):
    oracle = saves.game(pick="XNC")
    score = scored(tmp_path, oracle, oracle, saves.game(mod_count=12), [path])
    assert counts(score) == (2 - copied, 2 - copied, 0, 0)
    assert score.copied == LeafCounts(copied, copied, 0, 0)
    assert score.unused_patterns == (() if copied else (path,))


def test_the_score_of_random_documents_is_that_of_their_flattened_leaves(tmp_path):
    draw = random.Random(5)

    def document():
        frames = (f"f{n}" for n in range(5) if draw.random() < 0.8)
        return {"v": 1} | {
            name: {"a": draw.randrange(2), draw.choice("bc"): draw.randrange(2)} for name in frames
        }

    def unequal(*documents):
        a, b = (
            {(name, key): value for name in each if name != "v" for key, value in each[name].items()}
            for each in documents
        )
        return {leaf for leaf in a | b if a.get(leaf) != b.get(leaf)}

    for _ in range(100):
        oracle, mine, start = document(), document(), document()
        before, now = unequal(oracle, start), unequal(oracle, mine)
        expected = len(before), len(before - now), len(now - before), len(now)
        assert counts(scored(tmp_path, oracle, mine, start, write=as_json)) == expected


@pytest.mark.parametrize(
    ("oracle", "mine", "error"),
    [
        (b"\0\1", b"\0\2", "has no leaves"),
        (b'{"a": 1}', b'{"a": ', "not one JSON"),
        (b'{"a": 1}', b"", "not in the json format"),
    ],
)
def test_a_file_that_cannot_be_scored_is_refused(tmp_path, oracle, mine, error):
    with pytest.raises(twinrun.UsageError, match=error):
        scored(tmp_path, oracle, mine, oracle, write=bytes)


def test_a_group_has_a_star_for_each_id_and_index():
    assert leaf_group("/Sim/Player[512]/Slot[#2]/list8/0/x2") == "/Sim/Player[*]/Slot[*]/list8/*/x2"
