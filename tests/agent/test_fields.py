import twinrun
from twinrun import Gap


def record(lab, probe, c, *flags, **options):
    result = twinrun.run(lab.probe(probe, c, *flags), **options)
    assert result.faults == []
    return list(twinrun.events(result.capture))


def test_arguments_are_read_from_registers_and_from_the_stack(lab):
    c = """
        long f(int a, int b, long c, int d, int e, int g, int h, int i, int j, long k) { return -a; }
        int main() { printf("%ld", f(1, -2, 1L << 40, 4, 5, 6, 7, 8, 9, 1L << 41)); }"""
    (event,) = record(
        lab,
        """
        hooks:
          f:
            at: f
            fields: {a: arg0, b: arg1, signed: arg1 as i32, c: arg2 as u64, j: arg8, k: arg9 as u64, r: ret as i64}""",
        c,
    )
    assert event.fields == {"a": 1, "b": 2**32 - 2, "signed": -2, "c": 2**40, "j": 9, "k": 2**41, "r": -1}
    assert event.caller.startswith("program+0x")


def test_memory_is_reached_from_this_at_entry_and_at_exit(lab):
    c = """
        struct S { int n; float x; struct S *next; char name[8]; } b = {7}, a = {1, 0.25, &b, "caf\\xe9"};
        double step(struct S *self, int by) { self->n += by; return 1.5; }
        int main() { step(&a, 10); puts("done"); }"""
    (event,) = record(
        lab,
        """
        hooks:
          step:
            at: step
            fields:
              object: this
              by: arg0
              before: u32(this)
              after: {value: u32(this), when: exit}
              x: f32(this+4)
              other: u32(ptr(this+8))
              global: u32(b)
              name: {string: this+0x10, type: cp1252}
              words: {bytes: this, size: 8, type: u32}
              result: ret as f64""",
        c,
    )
    assert event.fields.pop("object").startswith("program+0x")
    assert event.fields == {
        "by": 10,
        "before": 1,
        "after": 11,
        "x": 0.25,
        "other": 7,
        "global": 7,
        "name": "café",
        "words": [1, 0x3E800000],
        "result": 1.5,
    }


def test_unreadable_empty_and_cut_short_are_three_different_values(lab):
    c = """
        void f(const char *p, long n) {}
        int main() { f((char *) 8, 4); f("", 0); f("abcdefgh", 8); puts("alive"); }"""
    events = record(
        lab,
        """
        hooks:
          f:
            at: f
            fields:
              data: {bytes: arg0, size: arg1, limit: 4}
              text: {string: arg0, limit: 4}
              deep: u8(ptr(8*arg1))""",
        c,
    )
    assert [each.fields["data"] for each in events] == [Gap("unreadable"), b"", Gap("cut short", b"abcd")]
    assert [each.fields["text"] for each in events] == [Gap("unreadable"), "", Gap("cut short", "abcd")]
    assert {each.fields["deep"] for each in events} == {Gap("unreadable")}


def test_a_buffer_larger_than_its_ring_arrives_whole(lab):
    c = """
        void f(char *p) {}
        int main() { char *p = malloc(9 << 20); for (int i = 0; i < 9 << 20; i++) p[i] = i % 251; f(p); puts("x"); }"""
    (event,) = record(lab, "hooks: {f: {at: f, fields: {data: {bytes: arg0, size: 0x900000}}}}", c)
    assert event.fields["data"] == (bytes(range(251)) * 40000)[: 9 << 20]


def test_nested_calls_get_their_own_results_and_one_that_never_returns_says_so(lab):
    c = """
        int f(int n) { if (n == 9999) { puts("bye"); exit(0); } return n ? f(n - 1) + 2 : 0; }
        int main() { f(3000); f(9999); }"""
    *nested, last = record(lab, "hooks: {f: {at: f, fields: {n: arg0, r: ret}}}", c)
    assert [(each.fields["n"], each.fields["r"]) for each in nested] == [
        (n, 2 * n) for n in range(3000, -1, -1)
    ]
    assert last.fields == {"n": 9999, "r": Gap("never returned")}


def test_calls_can_be_limited_to_a_region_and_to_one_object(lab):
    c = """
        int a, b;
        int draw(int *self, int n) { return n; }
        void choose(int *self) { draw(&a, 2); draw(&b, 3); }
        int main() { draw(&a, 1); choose(&b); draw(&a, 4); draw(&b, 5); puts("x"); }"""
    events = record(
        lab,
        """
        hooks:
          choose: {at: choose, fields: {who: this}}
          inside: {at: draw, within: choose, convention: thiscall, fields: {n: ret}}
          on_a: {at: draw, only: {this: a}, fields: {n: ret}}
          on_chosen: {at: draw, only: {this: choose.who}, fields: {n: arg0}}
          fourth: {at: draw, only: {n: 4}, fields: {n: arg1}}""",
        c,
    )
    seen = {}
    for event in events:
        seen.setdefault(event.hook, []).append(event.fields.get("n"))
    assert seen == {"choose": [None], "inside": [2, 3], "on_a": [1, 2, 4], "on_chosen": [3, 5], "fourth": [4]}
