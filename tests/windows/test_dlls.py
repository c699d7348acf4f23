"""What a name means among several DLLs, and how DLLs start: those that are linked, and those that load later."""

import shutil

import pytest

import twinrun
from support.dlls import importing
from support.programs import compiled

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

HEADER = """
    #include <windows.h>
    #define EXPORT __declspec(dllexport) __attribute__((noinline))
    #define FIND(module, name) ((int (*)(int)) GetProcAddress(module, name))
"""
RIVAL = """
    EXPORT int pick(void) { return 1; }
    EXPORT int rival(void) { return 0; }"""
LINKED = """
    static DWORD first_thread;
    EXPORT int pick(void) { return 2; }
    EXPORT int started_here(void) { return srand(20), first_thread == GetCurrentThreadId(); }
    BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *_) {
        if (reason == DLL_PROCESS_ATTACH) first_thread = GetCurrentThreadId();
        return TRUE;
    }"""
DEPENDENCY = """
    static int at_start;
    EXPORT int roll(int sides) { return sides; }
    EXPORT int rolled(void) { return srand(40), at_start + roll(6); }
    BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *_) {
        if (reason == DLL_PROCESS_ATTACH) at_start = roll(100);
        return TRUE;
    }"""
PLUGIN = "int rolled(void); EXPORT int play(int _) { return rolled(); }"
GAME = """
    int pick(void), rival(void), started_here(void);
    int main(void) {
        srand(10);
        printf("%d %d", started_here(), pick() + rival());
        printf(" %d", rand());
        FIND(LoadLibraryA("msvcrt.dll"), "rand")(0);
        printf(" %d", rand());
        FIND(LoadLibraryA("msvcrt.dll"), "srand")(30);
        for (int turn = 0; turn != 2; turn++) {
            HMODULE plugin = LoadLibraryA("plugin.dll");
            printf(" %d", FIND(plugin, "play")(0));
            FreeLibrary(plugin);
            printf(" %s", GetModuleHandleA("dependency.dll") ? "stays" : "goes");
        }
        FIND(LoadLibraryA("msvcr110.dll"), "srand")(50);
    }"""
PROBE = """
    inputs: [game.exe, rival.dll, linked.dll, plugin.dll, dependency.dll]
    timeout: 400
    hooks:
      pick: {at: pick, fields: {result: ret}}
      seed: {at: srand, fields: {seed: arg0}}
      any_seed: {at: "*!srand", fields: {seed: arg0}}
      roll: {at: dependency.dll!roll, optional: true, fields: {sides: arg0}, pin: {field: sides, value: 4}}
    generators:
      c:
        algorithm: msvc
        seed: {at: msvcr100.dll!srand, value: arg0}
        draws: {rand: {at: rand, words: 1, result: ret}}"""


def lay_game(target):
    """Put a game here whose every module takes `srand` from another C library."""

    def build(name, source, imports):
        flags = [importing(dll, *names, target=target) for dll, names in imports.items()]
        if name.endswith(".dll"):
            flags.append("-shared")
        shutil.copy(compiled(HEADER + source, *flags, target=target), name)

    build("rival.dll", RIVAL, {})
    build("linked.dll", LINKED, {"ucrtbase.dll": ["srand"]})
    build("dependency.dll", DEPENDENCY, {"msvcr120.dll": ["srand"]})
    build("plugin.dll", PLUGIN, {"dependency.dll": ["rolled"]})
    own = {"rival.dll": ["rival"], "linked.dll": ["pick", "started_here"]}
    build("game.exe", GAME, {**own, "msvcr100.dll": ["srand", "rand"]})


@pytest.mark.parametrize(
    ("target", "command"),
    [
        ("windows-x86", "[./game.exe]"),
        pytest.param("windows-x86_64", "[cmd.exe, /c, game.exe]", marks=pytest.mark.long),
    ],
)
def test_names_follow_imports_and_dlls_start_on_the_main_thread_with_late_ones_hooked_first(
    lab, windows_guest, target, command
):
    lay_game(target)

    result = twinrun.run(lab.probe(f"    command: {command}{PROBE}"), arm="pin", guest=windows_guest)

    def calls(hook, field):
        events = [event for event in twinrun.events(result.capture, [hook]) if "cmd.exe" not in event.caller]
        return [(event.caller.partition("+")[0], event.fields[field]) for event in events]

    assert result.faults == []
    assert result.capture.output("stdout").read_text() == "1 2 71 16899 8 goes 8 goes"
    assert calls("pick", "result") == [("game.exe", 2)]
    assert calls("roll", "observed") == [("dependency.dll", 100), ("dependency.dll", 6)] * 2
    imported = [("game.exe", 10), ("linked.dll", 20), ("dependency.dll", 40), ("dependency.dll", 40)]
    assert calls("seed", "seed") == imported
    assert calls("any_seed", "seed") == [*imported[:2], ("game.exe", 30), *imported[2:], ("game.exe", 50)]
    assert calls("c.rand", "result") == [("game.exe", 71), ("game.exe", 16899)]
    assert twinrun.ledger(result.capture).balanced
