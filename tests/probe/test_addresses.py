"""Reading the user's address files."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinrun.errors import UsageError
from twinrun.probe.places.address_files import MAX_BYTES, read_addresses
from twinrun.probe.places.addresses import Address

SYMBOLS = """\
"Name","Location","Type","Namespace","Source","Reference Count"
"Seed","00401000","Function","RNG","User Defined","6"
"Seed","00402000","Function","Farm","User Defined","1"
"rand","External[00a00010]","External Function","MSVCR100.DLL","Imported","1"
"rand","004031e0","Thunk Function","Global","Default","9"
"map<int\\,int>","10004000","Function","std","Analysis","1"
"g_GlobalRNG","00af6e58","Data Label","Global","User Defined","12"
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(*contents, suffix="json", encoding="utf-8"):
        files = [tmp_path / f"file{number}.{suffix}" for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode(encoding))
        return read_addresses(files)

    return write_and_read


@pytest.mark.parametrize(
    "document",
    [
        *(
            {"Seed": value}
            for value in ("0x00401000", "00401000", "401000", "401000h", " 0X401000", 0x401000)
        ),
        {"00401000": "Seed"},
        {"0x401000": {"name": "Seed", "size": 40}},
        {"Seed": {"addr": "0x401000", "convention": "thiscall", "rva": "0x1000"}},
        [{"Name": " Seed ", "Address": "ram:00401000"}],
        [["Seed", "0x401000"]],
        {"version": 1, "image_base": "0x400000", "entries": [{"name": "Seed", "va": 0x401000}]},
        {"functions": {"RNG": {"Seed": "0x401000"}}, "_comment": {"Seed": "0x999999"}, "//": "notes"},
        {"functions": {"entry": "0x400500", "Seed": "0x401000"}},
    ],
)
def test_every_plain_shape_gives_the_same_address(read, document):
    assert read(document)["Seed"] == Address(0x401000)


@given(st.integers(0x1000, 0xFFFFFFF), st.sampled_from(["{:#x}", "{:08x}", "0x{:08X}", "0{:x}h"]))
def test_hex_is_never_read_as_another_number(tmp_path_factory, number, spelling):
    file = tmp_path_factory.getbasetemp() / "spelled.json"
    text = spelling.format(number)
    file.write_text(json.dumps({"Seed": text}))
    assert read_addresses([file])["Seed"].value == number


@pytest.mark.parametrize("document", [{"Seed": {"rva": "1000"}}, {"rvas": {"Seed": 4096}}])
def test_an_rva_says_that_it_is_one(read, document):
    assert read(document)["Seed"] == Address(0x1000, relative=True)


def test_a_module_and_offset_keep_their_module(read):
    assert read({"Seed": "game.exe+0x1000"})["Seed"] == Address(0x1000, True, "game.exe")


@pytest.mark.parametrize(
    "value",
    [
        "4198400",
        "11497048",
        "TODO",
        "4.01E+12",
        "4E+10",
        None,
        True,
        -1,
        4198400.0,
        {"offset": "0x10"},
        ["0x1", "0x2"],
    ],
)
def test_an_unclear_value_is_refused_when_its_name_is_used(read, value):
    addresses = read({"Seed": value, "Good": "0x401000"})
    assert addresses["Good"].value == 0x401000
    assert "Seed" in addresses
    with pytest.raises(UsageError, match=r"file0\.json: Seed"):
        addresses["Seed"]


@pytest.mark.parametrize("other", [{"Seed": "0x402000"}, {"code": {"Seed": {"rva": "0x401000"}}}])
def test_files_that_disagree_are_refused_by_name(read, other):
    with pytest.raises(UsageError, match=r"file0\.json.*file1\.json"):
        read({"Seed": "0x401000"}, other)


@pytest.mark.parametrize("text", ['{"A": "0x1", "A": "0x2"}', '{"A": {"addr": "0x1", "addr": "0x2"}}'])
def test_a_repeated_key_is_a_conflict(read, text):
    with pytest.raises(UsageError, match=r"0x00000001.*0x00000002|0x00000002.*0x00000001"):
        read(text)


def test_a_folder_of_fragments_may_repeat_an_entry(read, tmp_path):
    read({"A": "0x401000"}, {"A": 0x401000, "B": "0x402000"}, encoding="utf-8-sig")
    assert dict(read_addresses([tmp_path])) == {"A": Address(0x401000), "B": Address(0x402000)}


@pytest.mark.parametrize("text", [SYMBOLS, "\ufeff" + SYMBOLS.replace('","', '";"').replace("\n", "\r\n")])
def test_a_name_that_ghidra_repeats_is_an_error_only_when_used(read, text):
    addresses = read(text, suffix="csv")
    found = [addresses[name].value for name in ("RNG::Seed", "rand", "map<int,int>", "g_GlobalRNG")]
    assert found == [0x401000, 0x4031E0, 0x10004000, 0xAF6E58]
    with pytest.raises(UsageError, match=r"line 2.*line 3.*\n.*RNG::Seed or Farm::Seed"):
        addresses["Seed"]


def test_the_functions_window_gives_sizes(read):
    text = '"Name","Location","Function Signature","Function Size"\n'
    text += '"Seed","00401000","void Seed(int a\\, int b)","87"'
    assert read(text, suffix="csv")["Seed"].size == 87


@pytest.mark.parametrize(
    ("text", "suffix"), [('{"A": 0x1}', "json"), ("[1, 2]", "json"), ("a,b\n1,2", "csv")]
)
def test_what_is_not_an_address_file_is_refused(read, text, suffix):
    with pytest.raises(UsageError, match="not an address file"):
        read(text, suffix=suffix)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(UsageError, match="larger than 64 MiB"):
        read_addresses([tmp_path])
