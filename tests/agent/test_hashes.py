"""Fields that keep a buffer's hash in place of its bytes."""

import hashlib

import pyarrow.parquet
import pytest

import twinrun
from twinrun.captures.values import Gap
from twinrun.errors import UsageError

SOURCE = """
    #include <sys/mman.h>
    __attribute__((noinline)) void tick(char *map, size_t size, int fill) { if (fill) memset(map, fill, size); }
    int main() {
        size_t size = 20 << 20;
        char *map = mmap(0, size + (1 << 16), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(map + size, 1 << 16, PROT_NONE);
        tick(map + 3, size - 3, 7), tick(map, 0, 0), tick(map + size - 5, 6, 0), tick(0, 9, 0);
        puts("alive");
    }"""
HOOKS = """
    hooks:
      tick:
        at: tick
        fields:
          before: {hash: arg0, size: arg1}
          after: {hash: arg0, size: arg1, type: sha256, when: exit}"""


def test_a_hash_is_the_standard_one_of_the_whole_buffer_and_a_bad_pointer_is_harmless(lab):
    result = twinrun.run(lab.probe(HOOKS, SOURCE))
    assert result.faults == []
    size, unreadable = (20 << 20) - 3, Gap("unreadable")
    hashes = [(event.fields["before"], event.fields["after"]) for event in twinrun.events(result.capture)]
    assert hashes == [
        (hashlib.md5(bytes(size)).digest(), hashlib.sha256(b"\7" * size).digest()),
        (hashlib.md5().digest(), hashlib.sha256().digest()),
        (unreadable, unreadable),
        (unreadable, unreadable),
    ]
    lab.cli("export", result.capture.folder, "--format", "parquet", "--output", "ticks.parquet")
    assert pyarrow.parquet.read_table("ticks.parquet")["before"][0].as_py() == hashes[0][0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("fields: {map: {hash: arg0}}", "takes a `size`"),
        ("fields: {map: {hash: arg0, size: 9, limit: 4}}", "no `limit`"),
        ("fields: {map: {hash: arg0, size: 9, type: crc}}", "md5 or sha256"),
        ("fields: {map: {hash: 0x1000, size: 9}}", "must be rebased"),
        ("fields: {map: {hash: arg0, size: 9}}, pin: map", "pin"),
    ],
)
def test_a_hash_that_makes_no_sense_is_refused(lab, keys, cause):
    with pytest.raises(UsageError, match=cause):
        twinrun.run(lab.probe(f"command: [ls]\nhooks: {{tick: {{at: tick, {keys}}}}}"))
