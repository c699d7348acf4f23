"""The stand-in's turn commands in memory."""

import pytest

FIRST, SECOND = "turn1-state.sav", "ref-turn2.sav"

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
