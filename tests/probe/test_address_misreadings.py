"""Address files in which a size, an RVA or a decimal number could pass for an address."""

import gzip
import io
import json
import subprocess
import zipfile

import lz4.block
import pytest

import twinrun
from twinrun.errors import UsageError
from twinrun.probe.places import address_files
from twinrun.probe.places.address_files import read_addresses
from twinrun.probe.places.addresses import Address

ROLL, RELATIVE = Address(0x401000), Address(0x1000, relative=True)
IDA_FLAGS = "\t\t\tR\t.\t.\t.\tB\tT\t.\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "names").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_addresses([tmp_path / "names"])

    return read


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("Roll 00401000 f end=00401040 ; Roll(int)\nSeed 00401040 f end=00401080\n", ROLL),
        ("void* Roll=0x401000;\nvoid* Seed =0x401040;\n", ROLL),
        ("0x401000 int Roll(int)\n0x401040 void Seed(int)\n", ROLL),
        (" 0001:00000000  Roll  00401000 f  a.obj\n 0001:00000040  Seed  00401040 f  b.obj\n", ROLL),
        ("Name,File Offset,Virtual Address\nRoll,0x400,0x401000\n", ROLL),
        ("Name,Address,Folder\nSeed,0x401040,src\\\nRoll,0x401000,src\\\n", ROLL),
        ("| Name | Address |\n|---|---|\n| `Roll` | `0x401000` |\n", ROLL),
        (f"Roll\tseg000\t0000000000000311\t00000008{IDA_FLAGS}", Address(0x311)),
        (f"Roll\t.text\t10001000\t00001400{IDA_FLAGS}", Address(0x10001000)),
        ("1a40 T Roll\n10a400 T Seed\n", Address(0x1A40)),
        ("name,rva\nRoll,1000\nSeed,0000104A\n", RELATIVE),
        ("Name,Relative Address\nRoll,0x1000\n", RELATIVE),
        ("Name,RVA (hex)\nRoll,0x1000\n", RELATIVE),
        ("Game,2\nRoutine,FunctionRVA\nRoll,0x1000\n", RELATIVE),
        ("ordinal hint RVA      name\n\n      1    0 00001000 Roll = _Roll\n", RELATIVE),
        ("Name,Address\nSeed,0x401040\n\nName,RVA\nRoll,0x1000\n", RELATIVE),
        ("Roll game.exe + 0x1000\n", Address(0x1000, True, "game.exe")),
        ("DLL,Name,RVA\ndice.dll,Roll,0x1000\n", Address(0x1000, True, "dice.dll")),
    ],
)
def test_the_address_is_found_among_what_else_a_table_holds(read, text, address):
    assert read(text)["Roll"] == address


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "0000000000000754 0000000000000020 T Roll\n0000000000020040 0000000000000004 D state\n",
            "both 0+754",
        ),
        ("name,address\nRoll,79484\n", "decimal or hex"),
        ("name,rva\nRoll,409600\n", "decimal or hex"),
        ("Seed 0x1040\nRoll 4096\n", "decimal or hex"),
        ("Roll 409600\n" + "".join(f"f{n} {409616 + 16 * n}\n" for n in range(9)), "decimal or hex"),
        ("Name,Address (decimal)\nRoll,409600\n", 'line 1 has the word "decimal"'),
        ("# RVAs of game.exe\nRoll 0x1000\n", 'line 1 has the word "rvas"'),
        ("Converted from RVA\nRoll 0x401000\n", 'line 1 has the word "rva"'),
        ("Function,File_Offset_Hex\nRoll,0x1000\n", "given as an offset"),
        ("Name,Address,Address\nRoll,0x401000,0x501000\n", "two headings that mean address"),
        ("Name,Note,Size,Address\nRoll,draws, adds,0x40,0x401000\n", "could be 0x40 or 0x401000"),
        ("A f 0x401040 0x40\nB f 0x401080 0x40\nRoll 0x401000 0x40\n", "could be 0x40 or 0x401000"),
        ("Seed = 0x401040\nRoll = 0x400000 + 0x1000\n", "not an address"),
        ('Name,Address,Note\nSeed,0x401040,"oops\nRoll,0x401000,\n', "a quote in line 2 is never closed"),
    ],
)
def test_a_number_that_could_be_something_else_is_refused(read, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(text)["Roll"]


def test_the_texts_in_a_list_of_strings_and_the_breakpoints_in_a_database_are_no_names(read):
    assert not read('address,type,size,x-text\n0x407000,string,5,"Roll"\n0x407008,string,5,"Seed"\n')
    breakpoint = {"address": "0x1000", "module": "game.exe", "name": "Roll"}
    assert not read(json.dumps({"breakpoints": [breakpoint], "hashAlgorithm": "murmurhash"}))


def test_a_database_is_read_in_the_older_lz4_format_that_x64dbg_writes(read):
    labels = [{"module": "game.exe", "address": "0x1000", "manual": True, "text": "Roll"}]
    block = lz4.block.compress(json.dumps({"labels": labels}).encode(), store_size=False)
    stored = bytes.fromhex("02214c18") + len(block).to_bytes(4, "little") + block
    assert dict(read(stored)) == {"Roll": Address(0x1000, True, "game.exe")}


def test_a_name_is_also_known_as_the_source_spells_it(read):
    found = read(
        "00401000 Dice::Roll(int, char const*)\n00401040 _ZN4Dice4seedEi\n00401900 _ZN4Dice4seedEi.cold\n"
        "00402000 ?state@Dice@@2PAIA\n00402004 ?g_dice@@3VDice@@B\n"
    )
    names = ("Dice::Roll", "Dice::seed", "Dice::state", "g_dice")
    assert [found[name].value for name in names] == [0x401000, 0x401040, 0x402000, 0x402004]


def test_a_file_past_a_limit_or_of_another_kind_is_refused(read, monkeypatch):
    with pytest.raises(UsageError, match="more than 1,000,000 lines"):
        read("a 1\n" * 1_000_001)
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("sheet1.xml", "Roll 0x401000")
    with pytest.raises(UsageError, match="save it as CSV"):
        read(workbook.getvalue())
    monkeypatch.setattr(address_files, "MAX_BYTES", 1 << 20)
    with pytest.raises(UsageError, match="larger than 1 MiB"):
        read(gzip.compress(b" " * (2 << 20)))


@pytest.mark.parametrize("size", ["64", "0x40", "00000040", "64.0"])
def test_a_size_is_read_as_its_tool_wrote_it(read, size):
    assert read(f"Name,Address,Size\nRoll,0x401000,{size}\n")["Roll"].size == 64


def test_a_disassemblers_base_moves_its_own_names_and_not_the_linkers(lab):
    source = """
        unsigned state = 1;
        unsigned roll(void) { return state *= 0x41c64e6d; }
        void seed(unsigned value) { state = value; }
        int main(void) { seed(7); return !roll(); }"""
    lab.probe("", source)
    symbols = subprocess.check_output(["nm", "--defined-only", "program"], text=True)
    linked = read_addresses([lab.write("nm.txt", symbols)])
    roll, seed = linked["roll"].value, linked["seed"].value
    lab.write("ghidra.csv", f"Name,Location\nDice_Roll,{roll + 0x100000:08x}\n")
    lab.write(
        "game.map", f"Address  Publics by Value  Rva+Base\n0001:00000000  _Dice_Seed  {seed:08x} f a.obj\n"
    )
    text = """
        command: [./program]
        inputs: [program]
        target: {base: 0x100000, address_files: [ghidra.csv, game.map]}
        hooks: {roll: {at: Dice_Roll}, seed: {at: "*Dice_Seed"}}"""
    capture = twinrun.run(lab.write("probe.yaml", text)).capture
    assert [event.hook.partition(".")[0] for event in twinrun.events(capture)] == ["seed", "roll"]
    found = lab.json("scan", "program", "0x41c64e6d", "--addresses", "ghidra.csv", "--base", "0x100000")
    assert found["hits"][0]["function"].startswith("Dice_Roll")
