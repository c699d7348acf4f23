"""The stand-in's turns, saves and generators, against what is on record of the game."""

import gzip
import random
import re
import struct
import subprocess
from collections import Counter

import numpy as np
import pytest

FIRST, SECOND = "turn1-state.sav", "ref-turn2.sav"
BEFORE = "(Autosave EndTurn).sav"
PICKS = {"XNC_TrnsMorr2", "BIO_GnMod", *(f"XNC_StandIn{n}" for n in range(1, 6))}

LOG_SEEDS = """
hook('StrategyApp_RunAI', a => { records.push({id: u32(a[1]), seed: u32(a[4])}); });
hook('RNG_Seed', function (a) {
  this.rng = a[0];
  this.record = {seed: u32(a[1]), caller: u32(this.returnAddress.sub(Process.mainModule.base))};
  records.push(this.record);
}, function () { this.record.state = words(this.rng.add(4), 3); });
"""
PIN_RUN_AI = "hook('StrategyApp_RunAI', a => { a[4] = ptr(u32(a[1]) + 1); });"
PIN_SEED = """
const seeds = [33, 497, 513];
hook('RNG_Seed', function (a) {
  if (u32(this.returnAddress.sub(Process.mainModule.base)) === %d) a[1] = ptr(seeds.shift());
});
"""


def values(save, name):
    """What follows each leaf of that name."""
    return save.split(struct.pack("<I", len(name)) + name.encode())[1:]


def numbers(save, name):
    return [struct.unpack_from("<I", value)[0] for value in values(save, name)]


def texts(save, name):
    return [value[4 : 4 + value[0]].decode() for value in values(save, name)]


def reference_words(seed, n):
    return np.random.RandomState(seed).randint(0, 2**32, n, dtype=np.uint32).tolist()


def test_the_first_turn_varies_in_four_leaves_and_the_save_before_it_does_not(play):
    runs = [play(FIRST) for _ in range(20)]
    assert len({run.save(BEFORE) for run in runs}) == 1
    one = runs[0].save()
    other = next(run.save() for run in runs if texts(run.save(), "ResTNm") != texts(one, "ResTNm"))
    varying = re.compile(rb"Checksum.{4}|ResTNm.*?ResTID.*?ResRoll.{4}", re.DOTALL)
    assert varying.sub(b"", one) == varying.sub(b"", other)
    assert numbers(one, "ResRoll")[3] != numbers(other, "ResRoll")[3]
    assert texts(one, "ResTNm")[:3] == texts(other, "ResTNm")[:3] == ["", "IND_Waldo", "DRV_PlsFiss"]


def test_the_second_turn_is_stable_whatever_the_seeds(play):
    assert play(SECOND).save() == play(SECOND).save() == play(SECOND, script=PIN_RUN_AI).save()


@pytest.mark.parametrize(("save", "before", "after"), [(FIRST, 0, 12), (SECOND, 12, 24)])
def test_mod_count_rises_as_on_record(play, save, before, after):
    run = play(save)
    assert numbers(run.save(BEFORE), "ModCount") == [before]
    assert numbers(run.save(), "ModCount") == [after]


def test_a_save_holds_the_items_on_record_byte_for_byte(game):
    save = gzip.decompress((game.saves / SECOND).read_bytes())
    assert save.startswith(b"\x07\0\0\0Summary\0\xef\xbe\xef\xbe")
    assert b"\x07\0\0\0ResRate\0\0\x80\x3e\0" in save
    assert b"\x06\0\0\0ResTNm\x09\0\0\0IND_Waldo\0" in save
    assert re.search(rb"RNG\0\xef\xbe\xef\xbe\x01\0\0\0\..{2500}\0\0\0\x10\x41\x10\x41", save, re.DOTALL)
    assert numbers(save, "PlayerID") == [16, 32, 496, 512]
    assert numbers(save, "ResTID") == [0, 144, 90, 288]


def test_a_load_gives_eight_records_and_the_next_load_new_seeds(game, play):
    records = play(FIRST, FIRST, script=LOG_SEEDS).records
    load, reload = records[:8], records[8:]
    assert [record.get("id") for record in records] == [None, None, 32, None, 496, None, 512, None] * 2
    assert (load[0]["seed"], load[0]["state"]) == (0, [2443250962, 1093594115, 1878467924])
    assert [record["seed"] for record in load[2::2]] == [record["seed"] for record in load[3::2]]
    clients_return = game.addresses["StrategyClient_SeedReturn"]
    assert [n for n, record in enumerate(load) if record.get("caller") == clients_return] == [3, 5, 7]
    assert load[2]["seed"] != reload[2]["seed"]
    assert load[1]["seed"] != play(FIRST, script=LOG_SEEDS).records[1]["seed"]


def test_a_pin_at_either_place_decides_the_save(game, play):
    at_seed = play(FIRST, script=PIN_SEED % game.addresses["StrategyClient_SeedReturn"]).save()
    assert at_seed == play(FIRST, script=PIN_RUN_AI).save()
    assert numbers(at_seed, "ResRoll")[3] == reference_words(513, 3)[2]


def test_the_clients_seeds_come_from_the_global_generator_and_its_own_from_getentropy(play):
    pin = """Interceptor.attach(Module.getGlobalExportByName('getentropy'), {
      onEnter(a) { this.buffer = a[0]; }, onLeave() { this.buffer.writeU32(5489); }});"""
    records = play(FIRST, script=LOG_SEEDS + pin).records
    assert [record["seed"] for record in records if "id" in record] == reference_words(5489, 3)


def test_seven_picks_are_about_equally_likely(play):
    script = """
    let seed = 0;
    hook('StrategyApp_RunAI', a => { a[4] = ptr(seed++); });
    hook('cl_SetResearchTarget', a => { if (a[1].readU32() === 512) records.push(a[0].readCString()); });
    """
    picks = Counter(play(*[FIRST] * 350, script=script).records)
    assert set(picks) == PICKS
    assert all(30 < times < 70 for times in picks.values())


def test_each_draw_function_takes_its_own_words_and_next_int_redraws(play):
    script = """
    for (const name of ['NextUInt', 'NextInt', 'NextFloat', 'Chance'])
      hook('RNG_' + name, function (a) { this.index = a[0].add(0x9c8); this.from = this.index.readU32(); },
           function () { records.push([name, this.from, this.index.readU32() - this.from, this.depth]); });
    let seed = 0;
    hook('StrategyApp_OnMessage', () => { at('g_GlobalRNG').add(4 + 4 * seed).writeU32(++seed); });
    """
    records = play(*[FIRST] * 30, script=script).records
    assert {name for name, _, words, _ in records if words != 1} == {"NextInt"}
    assert {name for name, _, _, depth in records if depth == 0} == {
        "NextUInt",
        "NextInt",
        "NextFloat",
        "Chance",
    }
    assert {start for name, start, _, _ in records if name == "NextInt"} == {3, 192, 211}


def test_only_a_hook_on_the_integrity_check_changes_the_save(game, play):
    others = [name for name in game.addresses if not re.search("Integrity|_Seed[CR]|^g_|vtable", name)]
    bare = play(SECOND).save()
    assert play(SECOND, script=f"{others}.forEach(name => hook(name, () => {{}}));").save() == bare
    assert play(SECOND, script="hook('Integrity_Checksum', () => {});").save() != bare


def test_lines_drive_it_and_it_plays_on_from_what_the_save_holds(game, new_folder):
    folder = new_folder()
    save = gzip.decompress((game.saves / SECOND).read_bytes()).replace(b"ModCount\x0c", b"ModCount\x64")
    (folder / "my game.sav").write_bytes(gzip.compress(save, 0))
    lines = b"load ./my game.sav\r\nend\nmenu\nquit\nend\n"
    done = subprocess.run([game.executable], cwd=folder, input=lines, capture_output=True, check=True)
    said = [
        "this is not the real game",
        "ready",
        "loaded turn 2",
        "turn ended, ModCount 112",
        "at the menu",
        "bye",
    ]
    assert done.stdout.decode().splitlines() == [f"stand-in: {line}" for line in said]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda save: save[:-100], "cut short"),
        (lambda save: save.replace(b"Human", b"Robot"), "damaged"),
        (lambda save: gzip.compress(gzip.decompress(save)), "is compressed"),
        (lambda save: gzip.compress(random.Random(0).randbytes(99), 0), "unexpected item"),
    ],
)
def test_a_bad_save_is_refused_with_its_cause(game, tmp_path, spoil, cause):
    (tmp_path / "bad.sav").write_bytes(spoil((game.saves / FIRST).read_bytes()))
    done = subprocess.run(
        [game.executable, "--load", "./bad.sav"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert cause in done.stderr
