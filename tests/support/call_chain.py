"""A program that knows its own chain of callers, to hold a hook's `callers` against."""

import twinrun

CHAIN = """
    #ifdef _WIN32
    # define EXPORTED __declspec(dllexport)
    #else
    # define EXPORTED
    #endif
    #define LEVEL EXPORTED __attribute__((noinline)) int
    char *volatile seen[8];
    EXPORTED volatile int amount = 40;
    #define SEE(depth) seen[depth] = __builtin_return_address(0)
    LEVEL leaf(int x) { SEE(0); return x + amount; }
    LEVEL plain(int x) { SEE(1); return leaf(x) * amount; }
    LEVEL grows(int x) { volatile char *room = __builtin_alloca(amount); SEE(2); *room = x; return plain(x) + *room; }
    LEVEL large(int x) { volatile int room[3000]; SEE(3); room[x] = x; return grows(x) + room[x]; }
    LEVEL busy(int x) {
        int a = amount, b = amount, c = amount, d = amount, e = amount, f = amount, g = amount;
        SEE(4);
        return (((((large(x) * a + b) * c + d) * e + f) * g) ^ a) + b;
    }
    LEVEL recurs(int n) { SEE(5 + n); return (n ? recurs(n - 1) : busy(1)) / amount; }
    LEVEL outer(void) { return recurs(2) * (amount - 40) + amount; }
    int main() {
        outer();
        for (int depth = 0; depth != 8; depth++) printf("%d ", (int)(seen[depth] - seen[0]));
    }"""
HOOKS = """
    hooks:
      leaf: {at: leaf, callers: 8, fields: {result: ret as i32}}
      plain: {at: plain, fields: {result: ret as i32}}
      large: {at: large, fields: {result: ret as i32}}
      recurs: {at: recurs, fields: {result: ret as i32}}"""


def true_chain(bare):
    """Return how far each return address is from the first, as a run without hooks printed it."""
    return [int(word) for word in bare.output("stdout").read_text().split()]


def recorded_chain(capture):
    """Return the same from the event of `leaf`, up to the first caller that is not known."""
    (event,) = twinrun.events(capture, ["leaf"])
    callers = [event.caller, *(event.fields[f"caller{depth}"] for depth in range(2, 9))]
    offsets = [int(caller.rpartition("+")[2], 16) for caller in callers if caller != "0x0"]
    return [offset - offsets[0] for offset in offsets]
