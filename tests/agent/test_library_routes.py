"""A hook on a function of the system sees each call once, with its true caller, by whichever route it comes."""

import shutil
import subprocess

import pytest

import twinrun
from support.programs import compiled, needs

LINUX_LIBRARY = """
    #include <sys/time.h>
    #include <unistd.h>
    int from_library(void) { struct timeval now; return getppid() + gettimeofday(&now, 0); }"""
LINUX_PROGRAM = """
    #include <sys/time.h>
    #include <unistd.h>
    int from_library(void);
    int main(void) {
      pid_t (*volatile parent)(void) = getppid;
      int (*volatile clock)(struct timeval *, void *) = gettimeofday;
      struct timeval now;
      parent(), getppid(), clock(&now, 0), gettimeofday(&now, 0), from_library();
      write(1, "done", 4);
    }"""

# Wine's kernel32.dll has a `GetTickCount` of its own, and hands `GetLocalTime` and `QueryPerformanceCounter` on.
WINDOWS_PROGRAM = """
    #include <windows.h>
    typedef DWORD (WINAPI *Plain)(void);
    typedef DWORD (WINAPI *Filling)(void *);
    #define FIND(module, name) (void *) GetProcAddress(LoadLibraryA(module), name)
    int main(void) {
      const char *kernels[] = {"kernel32.dll", "api-ms-win-core-sysinfo-l1-1-0.dll"};
      for (int i = 0; i != 2; i++) {
        long long filled[2];
        printf("%lu ", ((Plain) FIND(kernels[i], "GetTickCount"))());
        ((Filling) FIND(kernels[i], "GetLocalTime"))(filled);
        ((Filling) FIND(i ? "api-ms-win-core-profile-l1-1-0.dll" : "kernel32.dll", "QueryPerformanceCounter"))(filled);
      }
      ((void (*)(int)) FIND("ucrtbase.dll", "srand"))(7);
      ((void (*)(int)) FIND("msvcrt.dll", "srand"))(8);
    }"""
WINDOWS_PROBE = """
    command: [./program.exe]
    inputs: [program.exe]
    timeout: 300
    hooks:
      tick: {at: GetTickCount, fields: {now: ret}, pin: {field: now, value: 5}}
      date: kernel32.dll!GetLocalTime
      date_in_kernelbase: kernelbase.dll!GetLocalTime
      counter: {at: QueryPerformanceCounter, fields: {done: ret}}
      seed: {at: srand, fields: {seed: arg0}}"""


@pytest.mark.parametrize("flags", ["-fpie -pie", "-fno-pie -no-pie", "-fno-pie -no-pie -fno-plt"])
def test_a_pointer_a_stub_and_a_library_all_lead_to_the_hook_on_linux(lab, flags):
    needs("gcc", "gcc")
    lab.write("library.c", LINUX_LIBRARY)
    lab.write("program.c", LINUX_PROGRAM)
    subprocess.run(["gcc", "-shared", "-fPIC", "library.c", "-o", "libroute.so"], check=True)
    linking = ["-L.", "-lroute", "-Wl,-rpath,$ORIGIN"]
    subprocess.run(["gcc", *flags.split(), "program.c", "-o", "program", *linking], check=True)
    probe = lab.probe("""
        command: [./program]
        inputs: [program, libroute.so]
        hooks: {parent: getppid, clock: gettimeofday}""")

    result = twinrun.run(probe)

    assert result.faults == []
    for hook in ("parent", "clock"):
        modules = [event.caller.partition("+")[0] for event in twinrun.events(result.capture, [hook])]
        assert modules == ["program", "program", "libroute.so"]


@pytest.mark.windows
@pytest.mark.timeout(900)
@pytest.mark.parametrize("target", ["windows-x86", "windows-x86_64"])
def test_kernel32_an_api_set_and_each_c_library_all_lead_to_the_hook_on_windows(lab, windows_guest, target):
    shutil.copy(compiled(WINDOWS_PROGRAM, target=target), "program.exe")

    result = twinrun.run(lab.probe(WINDOWS_PROBE), arm="pin", guest=windows_guest)

    assert result.faults == []
    assert result.capture.output("stdout").read_text() == "5 5 "
    own = [event for event in twinrun.events(result.capture) if event.caller.startswith("program.exe+")]
    each_route = ["tick", "date", "date_in_kernelbase", "counter"]
    assert [event.hook for event in own] == [*each_route * 2, "seed", "seed"]
    assert [event.fields["seed"] for event in own[-2:]] == [7, 8]
