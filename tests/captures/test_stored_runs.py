from datetime import UTC, datetime, timedelta

import twinrun
from twinrun.captures.store import Store, new_id
from twinrun.captures.stored_runs import runs
from twinrun.views.side_by_side import twins


def names(found):
    return [each.folder.name for each in found]


def test_runs_are_listed_newest_first_and_filtered(checked, lab):
    newest_first = names(checked.captures)[::-1]
    assert [each["capture"].rpartition("/")[2] for each in lab.json("runs")["runs"]] == newest_first
    assert names(runs(probe="probe", guest="local", limit=2)) == newest_first[:2]
    assert names(runs(arm="bare")) == [name for name in newest_first if "-bare-" in name]
    reference = checked.reference
    same = [each for each in checked.captures if each.result == reference.result]
    assert (
        names(runs(output=next(iter(reference.outputs.values()))["sha256"][:12].upper())) == names(same)[::-1]
    )
    now = datetime.now(UTC)
    assert names(runs(since=now - timedelta(days=1))) == newest_first
    assert (
        runs(since=now + timedelta(hours=1))
        == runs(probe="pro")
        == runs(guest="pin")
        == runs(faulty=True)
        == []
    )
    said = lab.cli("runs", "--limit", 2).stdout.splitlines()
    assert [line.split()[0] for line in said[1:]] == [*newest_first[:2], "There"]


def test_unfinished_damaged_and_renamed_captures_are_listed_in_their_place(checked, lab):
    first, second = checked.captures[:2]
    first.folder.rename(lab.captures / "reference")
    (second.folder / "manifest.json").write_text("{}")
    Store().begin(new_id("cut-off"))
    (lab.captures / "notes").mkdir()
    assert [each.faults for each in runs(faulty=True)] == [("incomplete",), ("damaged",)]
    assert names(runs())[-1] == "reference"
    assert len(runs()) == len(checked.captures) + 1


def test_the_seeds_column_shows_a_seed_before_a_clocks_readings(lab):
    source = """
    __attribute__((noinline)) unsigned read_clock(unsigned now) { __asm__ volatile("" : "+r"(now)); return now; }
    __attribute__((noinline)) unsigned start(unsigned word) { __asm__ volatile("" : "+r"(word)); return word; }
    int main(void) {
        unsigned (*volatile clock)(unsigned) = read_clock, (*volatile seed)(unsigned) = start;
        for (int i = 0; i < 9; i++) clock(0x11111111);
        printf("%u", seed(0x22222222));
    }
    """
    clock = "hooks:\n  clock: {at: read_clock, fields: {now: arg0}, pin: now}\n"
    both = clock + "  start: {at: start, fields: {word: arg0}, pin: word}"
    groups = [twins([twinrun.run(lab.probe(text, source)).capture])[0] for text in (both, clock)]
    shown = [group.seeds_text(36, hexadecimal=True) for group in groups]
    assert shown == ["0x22222222", "0x11111111 0x11111111 0x11111111 ..."]
