"""The stand-in is checked with Frida alone, so that a fault in twinrun cannot hide one here."""

import ctypes
import gzip
import random
import re
import shutil
import struct
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import frida
import lief
import numpy as np
import pytest

from twinrun.errors import UsageError
from twinrun.standin.build import build, compile_c

FIRST, SECOND = "turn1-state.sav", "ref-turn2.sav"
AFTER, BEFORE = "(Autosave).sav", "(Autosave EndTurn).sav"
PICKS = {"XNC_TrnsMorr2", "BIO_GnMod", *(f"XNC_StandIn{n}" for n in range(1, 6))}

PRELUDE = """
const records = [];
rpc.exports.records = () => records;
const at = name => Module.getGlobalExportByName(name);
const hook = (name, onEnter, onLeave) => Interceptor.attach(at(name), {onEnter, onLeave});
const words = (address, n) => Array.from(new Uint32Array(address.readByteArray(4 * n)));
const u32 = value => value.toUInt32();
"""
WAIT = """
const idle = new Promise(done => Interceptor.attach(Module.getGlobalExportByName('fgets'), () => done()));
rpc.exports.wait = () => idle;
"""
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
# Offsets in pointers, from the table of Visual C++ layouts: vector first and size, string buffer, list head.
LAYOUTS = {"2005": (1, 4, 1, 1), "2008": (3, 6, 1, 5), "2010": (0, 4, 0, 0), "2012": (0, 3, 0, 0)}
READ_BATCHES = """
const [FIRST, VECTOR, BUFFER, HEAD] = [%d, %d, %d, %d].map(n => 8 * n);
function vector(address, size) {
  const found = [], last = address.add(FIRST + 8).readPointer();
  for (let p = address.add(FIRST).readPointer(); p.compare(last) < 0; p = p.add(size)) found.push(p);
  return found;
}
function linked(address) {
  const found = [], head = address.add(HEAD).readPointer();
  for (let p = head.readPointer(); !p.equals(head); p = p.readPointer()) found.push(p.add(16));
  return found;
}
hook('StrategySim_ApplyTurnCommandBatch', a => { records.push(vector(a[1], 0x700).map(block => {
  const list = n => block.add(0x40 * n), player = block.readU32();
  const head = {player, gates: [0x0c, 0x14, 0x20, 0x2c, 0x3c].map(n => block.add(n).readU8()),
                tech: block.add(0x10).readU32()};
  return !player ? head : {...head,
    designs: vector(list(1), 999).map(e => e.add(0x38 + BUFFER).readPointer().readCString()),
    routes: vector(list(8), 8 + VECTOR).map(e => vector(e.add(8), 4).map(hop => hop.readU32())),
    tasks: linked(list(14)).map(e => words(e, 3)),
    bodies: vector(list(23), 16 + VECTOR).flatMap(e => vector(e.add(16), 24).map(b => words(b, 6)))};
})); });
"""


class Run:
    def __init__(self, folder, records):
        self.folder, self.records = folder, records

    def save(self, name=AFTER):
        return gzip.decompress((self.folder / "SavedGames" / name).read_bytes())


@pytest.fixture(scope="module")
def game():
    return build()


@pytest.fixture
def new_folder(game, tmp_path):
    numbers = count()
    return lambda: shutil.copytree(game.saves, tmp_path / str(next(numbers)) / "SavedGames").parent


@pytest.fixture
def play(game, new_folder):
    """Ends one turn for each save named, in one process, which waits for input while it is inspected."""

    def run(*saves, script=None, settings=()):
        folder = new_folder()
        actions = [word for save in saves for word in ("--load", save, "--end-turn", "--menu")]
        command = [str(game.executable), *settings, *actions]
        if script is None:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            return Run(folder, None)
        device = frida.get_local_device()
        pid = device.spawn([*command, "--stdin"], cwd=str(folder), stdio="pipe")
        try:
            agent = device.attach(pid).create_script(PRELUDE + script + WAIT)
            agent.load()
            device.resume(pid)
            agent.exports_sync.wait()
            return Run(folder, agent.exports_sync.records())
        finally:
            device.kill(pid)

    return run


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


@pytest.mark.parametrize("layout", LAYOUTS)
def test_blocks_lie_in_the_chosen_layout(play, layout):
    run = play(FIRST, SECOND, script=READ_BATCHES % LAYOUTS[layout], settings=["--layout", layout])
    assert [len(batch) for batch in run.records] == [1, 8, 1, 8]
    _, first, _, second = run.records
    assert [block["player"] for block in first] == [16, 32, 496, 512, 0, 0, 0, 0]
    assert [block["gates"] for block in first] == [[1, 0, 0, 0, 0]] + [[1, 1, 0, 0, 0]] * 3 + [[0] * 5] * 4
    assert [block["tech"] for block in first[1:3]] == [144, 90]
    assert first[1]["designs"] == ["Stand-in Armoured Explorer"]
    assert second[1]["routes"] == [[3, 7, 12]]
    assert [(a, b, c & 0xFF) for a, b, c in second[1]["tasks"]] == [(700, 2, 1), (701, 5, 0)]
    assert [body[:5] for body in second[2]["bodies"]] == [[2000, 1, 2, 3, 4]]
    assert run.save() == play(SECOND).save()


def test_garbage_differs_between_processes_whose_saves_agree(play):
    runs = [play(SECOND, script=READ_BATCHES % LAYOUTS["2010"]) for _ in range(2)]
    one, other = (run.records[1] for run in runs)
    assert runs[0].save() == runs[1].save()
    assert one[1]["tasks"] != other[1]["tasks"]
    assert one[2]["bodies"] != other[2]["bodies"]
    assert one[4]["tech"] != other[4]["tech"]


def test_a_changed_hop_reaches_the_commands_and_the_save(play):
    run = play(SECOND, script=READ_BATCHES % LAYOUTS["2010"], settings=["--hop", "9"])
    assert run.records[1][1]["routes"] == [[3, 9, 12]]
    assert [
        (a, b) for a, b in zip(play(SECOND).save()[-1500:], run.save()[-1500:], strict=True) if a != b
    ] == [(7, 9)]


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


def test_the_windows_build_is_relocatable_and_is_found_by_address_alone():
    game = build("windows-x86")
    image, addresses = lief.parse(game.executable), game.addresses

    def code(name, size):
        return bytes(image.get_content_from_virtual_address(addresses[name], size))

    assert (image.header.machine, image.imagebase) == (lief.PE.Header.MACHINE_TYPES.I386, 0x400000)
    assert image.optional_header.has(lief.PE.OptionalHeader.DLL_CHARACTERISTICS.DYNAMIC_BASE)
    assert not image.has_exports
    assert not list(image.symbols)
    opcode, distance = struct.unpack("<Bi", code("StrategyClient_SeedCall", 5))
    assert (opcode, addresses["StrategyClient_SeedReturn"] + distance) == (0xE8, addresses["RNG_Seed"])
    initialize = code(
        "Application_Initialize", addresses["Integrity_Checksum"] - addresses["Application_Initialize"]
    )
    assert struct.pack("<I", 0x6C078965) in initialize
    assert struct.pack("<I", addresses["g_GlobalRNG"]) in initialize
    # A thiscall method pops its own stack arguments: `ret 16`.
    assert b"\xc2\x10\x00" in code(
        "StrategyApp_RunAI", addresses["StrategyApp_OnMessage"] - addresses["StrategyApp_RunAI"]
    )
    moved = {image.imagebase + entry.address for block in image.relocations for entry in block.entries}
    assert moved.isdisjoint(range(addresses["Integrity_Checksum"], addresses["Integrity_Checksum"] + 32))


def test_builds_started_together_share_one_result(tmp_path, monkeypatch):
    monkeypatch.setenv("TWINRUN_CACHE", str(tmp_path))
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(build, ["native"] * 2)
    assert one == other
    assert list((tmp_path / "stand-in").iterdir()) == [one.executable.parent]
    assert {path.name for path in one.saves.iterdir()} == {FIRST, SECOND}


def test_the_compiler_makes_shared_libraries_and_reports_a_mistake(tmp_path):
    source = tmp_path / "twice.c"
    source.write_text("int twice(int n) { return 2 * n; }")
    assert ctypes.CDLL(compile_c([source], tmp_path / "twice.so", flags=["-shared"])).twice(21) == 42
    source.write_text("int main(void) { return missing; }")
    with pytest.raises(UsageError, match="missing"):
        compile_c([source], tmp_path / "broken")
