"""The shapes in which tools and public projects keep their addresses."""

import json

import lz4.frame
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twinrun.errors import UsageError
from twinrun.probe.places.address_files import read_addresses
from twinrun.probe.places.addresses import Address

MAP = """ game

 Preferred load address is 00400000

 Start         Length     Name                   Class
 0001:00000000 00001000H .text                   CODE

  Address         Publics by Value              Rva+Base       Lib:Object

 0000:00000000       ___safe_se_handler_count   00000000     <absolute>
 0001:00000000       ?Roll@Dice@@QAEHH@Z        00401000 f   dice.obj
 0001:00000040       _Seed@4                    00401040 f i LIBCMT:seed.obj

 entry point at        0001:00000040

 Static symbols

 0001:00000080       _twist                     00401080 f   dice.obj
"""
DATABASE = {
    "comments": [{"module": "game.exe", "address": "0x1004", "manual": True, "text": "Roll"}],
    "labels": [
        {"module": "game.exe", "address": "0x1000", "manual": True, "text": "Roll"},
        {"module": "", "address": "0x2401040", "manual": True, "text": "unpacked"},
    ],
    "functions": [{"module": "game.exe", "start": "0x1000", "end": "0x103F", "parent": "0x1000"}],
}
TABLES = [
    *(
        f"Roll{gap}0x401000\nSeed{gap}0x401040\n"
        for gap in (",", ";", "\t", "|", " ", "   ", " = ", "=", ": ", ", ")
    ),
    *(f"00401000{gap}Roll\n00401040{gap}Seed\n" for gap in ",;\t| "),
    *(f"Address{gap}Name\n401000{gap}Roll\n401040{gap}Seed\n" for gap in ",;\t| "),
    'Name,Comment,Address\nRoll,"Draws,\nthen adds",0x401000\nSeed,,0x401040\n',
    "Roll 00401000\n00401040 Seed\n",
    "Roll,0x401000,0x40,__cdecl,,u32\nSeed,0x401040,0x2000,__cdecl,,u32\nOther,0x404000,0x8,__cdecl,,u32\n",
    "0000000000401000 T Roll\n0000000000401040 t Seed\n                 U rand\n",
    "Roll 00401000 f\nSeed 00401040 f\n",
    "Roll = 0x401000; // type:func\nSeed = .text:0x401040;\n",
    "Our functions, so far\n\nFunktion;Adresse\nRoll;0x401000\nSeed;0x401040\n;\n",
    "address|type|name|size\n# Dice\n401000|function|Roll|64\n\n// More\n401040||Seed|\n401080|string||4\n",
    "| Name | Address |\n|---|---|\n| Roll | 0x401000 |\n| Seed | 0x401040 |\n",
    "Function name\tSegment\tStart\tLength\tLocals\nRoll\t.text\t00401000\t00000040\t\nSeed\t.text\t00401040\t00000010\t\n",
    "Roll\t.text\t00401000\t00000040\t\t\tR\t.\nSeed\t.text\t00401040\t00000010\t00000004\t\tR\t.\n",
]


def read(folder, content, name="names.txt"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_addresses([folder / name])


@pytest.mark.parametrize("text", TABLES)
def test_every_table_gives_the_same_addresses_however_it_was_saved(tmp_path, text):
    for content in (text, text.replace("\n", "\r\n").encode("utf-16"), text.encode("utf-8-sig")):
        found = read(tmp_path, content)
        assert (found["Roll"], found["Seed"]) == (Address(0x401000), Address(0x401040))


def test_a_linkers_map_gives_each_name_decorated_and_as_in_the_source(tmp_path):
    assert {name: address.value for name, address in read(tmp_path, MAP).items()} == {
        **dict.fromkeys(["?Roll@Dice@@QAEHH@Z", "Dice::Roll"], 0x401000),
        **dict.fromkeys(["_Seed@4", "Seed"], 0x401040),
        **dict.fromkeys(["_twist", "twist"], 0x401080),
    }


@pytest.mark.parametrize("pack", [bytes, lz4.frame.compress])
def test_x64dbgs_labels_count_from_their_module_and_its_comments_name_nothing(tmp_path, pack):
    found = read(tmp_path, pack(json.dumps(DATABASE).encode()), "game.exe.dd32")
    assert dict(found) == {"Roll": Address(0x1000, True, "game.exe"), "unpacked": Address(0x2401040)}
    assert found["Roll"].size == 0x40


def test_digits_are_hexadecimal_where_the_tool_or_the_other_rows_say_so(tmp_path):
    ida = read(tmp_path, "Function name\tSegment\tStart\tLength\nRoll\t.text\t10001000\t00000040\n")["Roll"]
    assert (ida.value, ida.size) == (0x10001000, 0x40)
    assert read(tmp_path, "address|name\n10001000|Roll\n")["Roll"].value == 0x10001000
    assert read(tmp_path, "address,name\n10001000,Roll\n1008b400,_atol\n")["Roll"].value == 0x10001000


@pytest.mark.parametrize("headings", ["Routine,RVA", "# name,rva"])
def test_a_heading_that_says_rva_is_never_passed_over(tmp_path, headings):
    assert read(tmp_path, f"{headings}\nRoll,0x1000\n")["Roll"] == Address(0x1000, relative=True)


def test_a_name_in_a_plain_list_may_have_spaces(tmp_path):
    found = read(tmp_path, "00401000 T operator new(unsigned int)\n00401040 T map<int, int>::find\n")
    assert list(found) == ["operator new(unsigned int)", "operator new", "map<int, int>::find"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Roll 4198400\n", "line 1: Roll is 4198400, which could be decimal or hex"),
        ("Roll,0x401000,0x401040\n", "both 0x401000 and 0x401040 in line 1 could be the address"),
        ("Routine,Offset\nRoll,0x1000\n", "given as an offset"),
        ("Seed,0x401040\nRoll,TODO\n", 'Roll is "TODO"'),
        ("  Address         Publics by Value\n\n 0001:00000000       Roll\n", "no column Rva"),
        ("Just some notes.\n", "no line has a name and an address"),
        ("MZ\0\0", "not text"),
        ("x" * 70_000, "more than 65,536 characters"),
    ],
    ids=range(8),
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, text)["Roll"]


@settings(max_examples=400)
@given(st.sampled_from([*TABLES, MAP, json.dumps(DATABASE)]), st.randoms(use_true_random=True))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, text, chance):
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(text) + 1)
        text = (
            text[:at] + chance.choice([*',;|\t\n "\\#=:(<0x²', "", "null"]) + text[at + chance.randrange(5) :]
        )
    try:
        found = read(tmp_path_factory.getbasetemp(), text)
    except UsageError:
        return
    assert all(entry.address or entry.fault for entry in found.entries)
