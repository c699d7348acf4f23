"""Reading and editing the guests file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinrun.errors import UsageError
from twinrun.guests import registry


def names():
    return [guest.name for guest in registry.guests()]


def test_local_is_always_there():
    assert names() == ["local"]
    with pytest.raises(UsageError, match="always there"):
        registry.remove("local")
    with pytest.raises(UsageError, match="already"):
        registry.new("local", "host")


def test_an_added_guest_reads_back_the_same(tmp_path):
    settings = {"folder": r"C:\temp\é", "tags": ["on", "007"], "reset": ["qm", "rollback", "140", ""]}
    guest = registry.new("140", "José Q@host:2222", key=tmp_path / "key", python='& "a b"', **settings)
    registry.add(guest)
    assert registry.find("140") == guest
    registry.remove("140")
    assert names() == ["local"]


def test_edits_keep_the_comments_in_a_file_saved_by_notepad():
    text = "# Lab\na:\n  ssh: one\n\n# Slow\nb:  # by the door\n  ssh: two\n  port: 022"
    registry.path().write_text(text, "utf-8-sig", newline="\r\n")
    registry.add(registry.new("c", "three"))
    registry.remove("a")
    assert registry.path().read_text() == text.replace("a:\n  ssh: one\n", "") + "\nc:\n  ssh: three\n"
    assert registry.find("b").port == 22


@pytest.mark.parametrize(
    "text", ["{a: {ssh: x}, b: {ssh: x}}", "a: &vm {ssh: x}\nb: *vm\n", "  a: {ssh: x}\n  b: {ssh: x}\n...\n"]
)
def test_edits_lose_no_guest_whatever_the_layout(text):
    registry.path().write_text(text)
    registry.remove("a")
    assert [guest.ssh for guest in registry.guests()] == [None, "x"]
    registry.path().write_text(text)
    registry.add(registry.new("c", "x"))
    assert names() == ["local", "a", "b", "c"]


def test_a_mistyped_key_is_reported_with_its_line_and_the_file_is_left_alone():
    text = "a:\n  ssh: x\n  prot: 22\n"
    registry.path().write_text(text)
    with pytest.raises(UsageError, match=r"guests.yaml:3.*Did you mean 'port'"):
        registry.add(registry.Guest(name="b", ssh="y"))
    assert registry.path().read_text() == text


def test_an_unknown_guest_is_answered_with_the_known_ones():
    registry.add(registry.new("vm140", "host"))
    with pytest.raises(UsageError, match="local, vm140"):
        registry.find("vm14")


@pytest.mark.parametrize("address", ["", "-oProxyCommand=x", "a;b", "$(x)@h", "h:0", "h:99999", "h:x", "a b"])
def test_what_is_no_destination_is_refused(address):
    with pytest.raises(UsageError, match="cannot be a guest's"):
        registry.new("vm", address)


@given(
    st.sampled_from(["", "me@", r"LAB\me@", "me@lab.example@"]),
    st.ip_addresses().map(str) | st.from_regex(r"[a-z][a-z0-9.-]{0,9}", fullmatch=True),
    st.none() | st.integers(1, 65535),
)
def test_a_destination_as_shown_can_be_typed_again(user, host, port):
    guest = registry.Guest(name="vm", ssh=user + host, port=port)
    assert registry.split_address(guest.destination) == (user + host, port)


ENTRIES = {
    "a": "a: &vm\n  ssh: one  # old\n  tags: [x, on]\n",
    "b": "b:  # by the door\n  ssh: 'two'\n  port: 022\n  python: ~\n  reset:\n  - 1.10\n",
    "c": "c: {ssh: x}  # spare\n",
    "d": "d: *vm\n",
    "140": "140:\n  <<: *vm\n  folder: C:\\x\n",
}


@pytest.mark.parametrize("first", ENTRIES)
def test_the_comments_between_guests_outlast_the_removal_of_all_in_any_layout(first):
    registry.path().write_text(
        "".join(f"# above {name}\n{text}\n" for name, text in ENTRIES.items()) + "# end\n"
    )
    comments = [*(f"# above {name}" for name in ENTRIES), "# end"]
    left = {guest.name: guest for guest in registry.guests()}
    for name in dict.fromkeys([first, *ENTRIES]):
        registry.remove(name)
        del left[name]
        assert registry.guests() == list(left.values())
        assert [line for line in registry.path().read_text().splitlines() if line.startswith("#")] == comments
    registry.add(registry.new("new", "host"))
    assert registry.path().read_text().endswith("# end\nnew:\n  ssh: host\n")


def test_adding_a_guest_leaves_the_others_as_they_were_typed():
    text = "".join(f"# above {name}\n{text}" for name, text in ENTRIES.items())
    registry.path().write_text(text, "utf-16")
    registry.add(registry.new("new", "host"))
    assert registry.path().read_text() == text + "new:\n  ssh: host\n"
