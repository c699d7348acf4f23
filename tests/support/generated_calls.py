"""Generates C++ programs that keep their own log of calls, and reads what hooks must record from that log.

The log is the program's standard output. `E call function x` is an entry, `R call value` a return, and `T call` says
that the call's result is that of the next call. `L call` says that every later call has been left. Addresses go to
standard error, since a hook with an exit changes the return address that a function sees.
"""

from dataclasses import dataclass, field

FUNCTIONS = 14
_PRELUDE = r"""
#ifdef _MSC_VER
extern "C" { int printf(const char *, ...), _setjmp(void *); [[noreturn]] void longjmp(void *, int); }
extern "C" { int fprintf(void *, const char *, ...); void *__acrt_iob_func(int); }
struct alignas(16) Room { char bytes[256]; };
typedef Room jmp_buf[1];
#define setjmp _setjmp
#define stderr __acrt_iob_func(2)
void *type_info_table __asm__("??_7type_info@@6B@");
extern "C" { int _fltused; void __std_terminate() { __builtin_trap(); } }
#pragma comment(linker, "/alternatename:_setjmp=__intrinsic_setjmp")
#else
#include <setjmp.h>
#include <stdio.h>
#endif
#ifdef _WIN32
extern "C" char __ImageBase;
#define BASE __ImageBase
#else
extern "C" char __ehdr_start;
#define BASE __ehdr_start
#endif
#ifdef __clang__
#define WHOLE __attribute__((noinline))
#else
#define WHOLE __attribute__((noipa))
#endif
#if defined(_WIN32) && !defined(_WIN64)
#define CONVENTION(name) __attribute__((name))
#else
#define CONVENTION(name)
#endif
#define OFFSET(address) (unsigned) ((char *) (address) - &BASE)

unsigned calls, fuel;
jmp_buf *target;
WHOLE unsigned enter(int function, unsigned x, void *caller) {
  printf("E %u %d %u\n", ++calls, function, x);
  if (caller) fprintf(stderr, "caller %u %#x\n", calls, OFFSET(caller));
  return calls;
}
WHOLE void mark(char kind, unsigned call) { printf("%c %u\n", kind, call); }
WHOLE unsigned give(unsigned call, unsigned value) { printf("R %u %u\n", call, value); return value; }
WHOLE bool go() { return fuel != 0 && fuel--; }
// No jump may pass over a destructor.
struct NoJumps {
  jmp_buf *before = target;
  NoJumps() { target = 0; }
  ~NoJumps() { target = before; }
};
"""
_MAIN = r"""
int main() {
  ADDRESSES
  for (unsigned x = 1; x != 60; x++) {
    fuel = 12;
    target = 0;
    try { unsigned r = x * 2654435761u; double d = x / 8.0; STARTS } catch (int) { mark('L', 0); }
  }
}
"""


@dataclass
class Function:
    number: int
    kind: str
    """A `whole` one logs its own calls. A `tiny` one or a `thunk` has no room to, so its callers do."""
    convention: str


@dataclass
class Call:
    function: int
    x: int
    caller: str | None
    inside: set[int]
    """The functions that were open when it was entered."""
    result: int | None = None
    """None if it was left without returning."""
    waiting: list["Call"] = field(default_factory=list)
    """The calls that return what it returns."""


class Program:
    """A random program. Function 0 is tiny, and function 1 is whole and calls nothing."""

    def __init__(self, random, conventions=("cdecl",)):
        self._random = random
        kinds = ["tiny", "whole", *random.choices(["whole", "tiny", "thunk"], [6, 1, 1], k=FUNCTIONS - 2)]
        self.functions = list(
            map(Function, range(FUNCTIONS), kinds, random.choices(conventions, k=FUNCTIONS))
        )
        self._whole = [each for each in self.functions if each.kind == "whole"]

    def source(self):
        declarations = [f"{_head(each)};" for each in self.functions]
        # A compiler can neither leave out a call through such a pointer nor turn it into a loop.
        pointers = [f"decltype(&f{n}) volatile p{n} = f{n};" for n in range(FUNCTIONS)]
        guard = """
            struct Guard : NoJumps {
              unsigned call;
              Guard(unsigned call) : call(call) {}
              ~Guard() { mark('L', call); f1(call, 0.5); }
            };"""
        bodies = [f"{_head(each)} {{ {self._body(each)} }}" for each in self.functions]
        addresses = [f'fprintf(stderr, "function {n} %#x\\n", OFFSET(p{n}));' for n in range(FUNCTIONS)]
        starts = [
            f"if (x % {FUNCTIONS} == {each.number}) {self._call(None, each)}" for each in self.functions
        ]
        main = _MAIN.replace("ADDRESSES", " ".join(addresses)).replace("STARTS", " ".join(starts))
        return "\n".join([_PRELUDE, *declarations, *pointers, guard, *bodies, main])

    def _body(self, function):
        if function.kind == "tiny":
            return self._random.choice(["return x;", "return x + 1;", "return 0;", "return x ^ x >> 3;"])
        if function.kind == "thunk":
            return "return f1(x, d);"
        start = f"unsigned call = enter({function.number}, x, __builtin_return_address(0)), r = x * 69069 + d * 8;"
        count = 0 if function.number == 1 else self._random.randint(1, 4)
        statements = [self._statement(function) for _ in range(count)]
        return " ".join([start, *statements, "return give(call, r + d);"])

    def _call(self, caller, callee=None):
        callee = callee or self._random.choice(self.functions)
        is_direct = callee is not caller and callee.kind == "whole"
        name = f"f{callee.number}" if is_direct else f"p{callee.number}"
        if callee.kind == "whole":
            return f"r += {name}(r >> 9, d + 0.25);"
        logged = f"unsigned own = enter({callee.number}, r >> 9, 0);"
        if callee.kind == "tiny":
            return f"{{ {logged} r += give(own, {name}(r >> 9, d)); }}"
        return f"{{ {logged} mark('T', own); r += {name}(r >> 9, d); }}"

    def _statement(self, function):
        call = f"if (go()) {self._call(function)}"
        sometimes = f"(r >> 7) % {self._random.randint(2, 4)} == 0"
        callee = self._random.choice(self._whole)
        tail = f"p{callee.number}" if callee is function else f"f{callee.number}"
        return self._random.choice(
            [
                call,
                f"for (int turn = 0; turn != 2; turn++) {call}",
                f"if ({sometimes}) throw 1;",
                f"if ({sometimes} && target) longjmp(*target, 1);",
                f"{{ NoJumps here; try {{ {call} }} catch (int) {{ mark('L', call); }} }}",
                f"{{ NoJumps here; try {{ {call} }} catch (int) {{ mark('L', call); throw; }} }}",
                f"{{ Guard guard(call); {call} }}",
                f"if ({sometimes} && go()) {{ mark('T', call); return {tail}(r >> 5, d); }}",
                f"""{{
                  volatile unsigned kept = r, own = call;
                  jmp_buf buffer, *volatile before = target;
                  if (setjmp(buffer) == 0) {{
                    target = &buffer;
                    try {{ {call} }} catch (int) {{ target = before; throw; }}
                  }}
                  target = before, r = kept, call = own;
                  mark('L', call);
                }}""",
            ]
        )


def _head(function):
    return f'extern "C" WHOLE unsigned CONVENTION({function.convention}) f{function.number}(unsigned x, double d)'


def addresses(errors, kind):
    """Return the offset of each function, or of each call's caller, from the program's standard error."""
    lines = (line.split() for line in errors.splitlines())
    return {int(number): offset for word, number, offset in lines if word == kind}


def logged_calls(output, errors):
    """Return the calls in the program's own log, in the order in which they were entered."""
    callers, calls, opened, waiting = addresses(errors, "caller"), {}, [], []
    for kind, *words in map(str.split, output.splitlines()):
        number, *rest = map(int, words)
        if kind == "E":
            inside = {calls[each].function for each in opened}
            calls[number] = Call(*rest, callers.get(number), inside, waiting=waiting)
            opened.append(number)
            waiting = []
        elif kind == "T":
            waiting = [calls[number], *calls[number].waiting]
        elif kind == "R":
            for call in [calls[number], *calls[number].waiting]:
                call.result = rest[0]
            opened = [each for each in opened if calls[each].result is None]
        else:
            opened = [each for each in opened if each <= number]
    return list(calls.values())
