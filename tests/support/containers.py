"""A program that shows the agent sound and broken containers, and what a walk must make of each."""

import twinrun
from twinrun import Gap

SOURCE = r"""
#ifdef _WIN32
#include <windows.h>
#define API __declspec(dllexport) __attribute__((noinline))
#else
#include <sys/mman.h>
#define API __attribute__((noinline))
#endif
typedef struct { void *first, *last, *end; } Vector;
typedef struct Node { struct Node *next, *previous; uint32_t value[16]; } Node;
typedef struct { Node *head; size_t count; } List;
typedef struct { union { char buffer[16]; const char *heap; }; size_t length, capacity; } String;
volatile int sink;
API void vector(const char *label, void *at) { sink += 1; sink += *label + !at; }
API void list(const char *label, void *at) { sink += 2; sink += *label + !at; }
API void string(const char *label, void *at) { sink += 3; sink += *label + !at; }
API void object(const char *label, void *at) { sink += 4; sink += *label + !at; }

static List linked(Node *nodes, int count) {
    for (int i = 0; i <= count; i++)
        nodes[i] = (Node){&nodes[(i + 1) % (count + 1)], &nodes[(i + count) % (count + 1)], {10 * i}};
    return (List){nodes, count};
}

int main(void) {
    static uint32_t words[4096] = {1, 2, 3};
    static Node nodes[20];
    char *bad, *huge = (char *)words + 0x40000000;
#ifdef _WIN32
    DWORD old;
    MEMORY_BASIC_INFORMATION region;
    char *edge = (char *)VirtualAlloc(0, 1 << 17, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE) + (1 << 16);
    VirtualProtect(edge, 1 << 16, PAGE_READWRITE | PAGE_GUARD, &old);
#else
    char *edge = (char *)mmap(0, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + (1 << 16);
    mprotect(edge, 1 << 16, PROT_NONE);
#endif
    bad = edge + 64;
    vector("three", &(Vector){words, words + 3, words + 4});
    vector("null", &(Vector){0});
    vector("emptied", &(Vector){words, words, words + 4});
    vector("no vector", 0);
    vector("bad pointer", &(Vector){bad, bad + 8, bad + 8});
    vector("backwards", &(Vector){words + 3, words, words + 4});
    vector("filler", &(Vector){(void *)-3, (void *)-3, (void *)-3});
    vector("absurd", &(Vector){words, huge, huge});
    vector("into a guard page", &(Vector){edge - 8, edge + 8, edge + 8});
    vector("ragged", &(Vector){words, (char *)words + 6, words + 4});

    List held = linked(nodes, 2);
    list("two", &held);
    held.count = (size_t)-1;
    list("absurd count", &held);
    held = linked(nodes, 0);
    list("empty", &held);
    held = linked(nodes, 3);
    nodes[3].next = &nodes[2];
    list("cycle", &held);
    nodes[1].next = (Node *)bad;
    list("broken", &held);
    list("bad head", &(List){(Node *)bad, 1});
    held = linked(nodes, 12);
    list("long", &held);

    string("short", &(String){{"caf\xe9 \x80"}, 6, 15});
    string("blank", &(String){{"\0garbage"}, 0, 15});
    string("heap", &(String){{.heap = "sixteen letters!"}, 16, 31});
    string("bad text", &(String){{.heap = bad}, 16, 31});
    string("too long", &(String){{"abc"}, 99, 15});

    struct { size_t id; Vector route; List tasks; String name; } holder = {
        7, {words, words + 3, words + 3}, linked(nodes, 1), {{.heap = "sixteen letters!"}, 16, 31}};
    object("holder", &holder);
    static struct { Vector itself[2]; size_t rest[64]; } loop;
    loop.itself[0] = loop.itself[1] = (Vector){&loop, loop.rest, loop.rest};
    object("loop", &loop);
    static Vector bomb[2000];
    for (int i = 0; i < 2000; i++) bomb[i] = (Vector){bomb, bomb + 2000, bomb + 2000};
    object("bomb", bomb);
#ifdef _WIN32
    VirtualQuery(edge, &region, sizeof region);
    if (!(region.Protect & PAGE_GUARD)) return 9;
#endif
    puts("survived");
}
"""

PROBE = """
hooks:
  vector:
    at: vector
    fields:
      label: {string: arg0}
      seen: {type: u32, walk: {start: arg1, compiler: 2012, container: vector, size: 4, limit: 8}}
  list:
    at: list
    fields:
      label: {string: arg0}
      seen: {type: u32, walk: {start: arg1, compiler: 2012, container: list, size: 4, limit: 8}}
  string:
    at: string
    fields:
      label: {string: arg0}
      seen: {walk: {start: arg1, compiler: 2012, container: string}}
  object:
    at: object
    fields:
      label: {string: arg0}
      seen: {type: Holder, walk: {start: arg1, compiler: 2012, words: 20}}
layouts:
  Holder: {}
"""

UNREADABLE = Gap("unreadable")
EXPECTED = {
    "three": [1, 2, 3],
    "null": [],
    "emptied": [],
    "no vector": UNREADABLE,
    "bad pointer": UNREADABLE,
    "backwards": UNREADABLE,
    "filler": UNREADABLE,
    "absurd": Gap("cut short", [1, 2, 3, 0, 0, 0, 0, 0]),
    "into a guard page": Gap("cut short", [0, 0]),
    "ragged": Gap("cut short", [1]),
    "two": [10, 20],
    "absurd count": Gap("cut short", [10, 20]),
    "empty": [],
    "cycle": Gap("cut short", [10, 20, 30]),
    "broken": Gap("cut short", [10]),
    "bad head": UNREADABLE,
    "long": Gap("cut short", [10, 20, 30, 40, 50, 60, 70, 80]),
    "short": "café €",
    "blank": "",
    "heap": "sixteen letters!",
    "bad text": UNREADABLE,
    "too long": UNREADABLE,
}


def walked(capture, **options):
    return {each.fields["label"]: each.fields["seen"]["value"] for each in twinrun.events(capture, **options)}
