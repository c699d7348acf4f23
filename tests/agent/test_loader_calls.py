"""Hooks and the Linux loader: the names of libraries, and the functions that look at who called them."""

import shutil

import twinrun
from support.programs import compiled


def test_dlopen_with_an_exit_still_searches_its_callers_runpath(lab):
    shutil.copy(compiled("int plugged;", "-shared", "-fPIC"), "libplugin.so")
    c = """
        #include <dlfcn.h>
        int main() { printf("%d", dlopen("libplugin.so", RTLD_NOW) != 0); }"""
    shutil.copy(compiled(c, "-Wl,-rpath,$ORIGIN", "-ldl"), "program")
    probe = """
        command: [./program]
        inputs: [program, libplugin.so]
        hooks: {dlopen: {at: dlopen, fields: {handle: ret as u64}}}"""
    capture = twinrun.run(lab.probe(probe)).capture
    assert capture.output("stdout").read_text() == "1"
    (event,) = twinrun.events(capture)
    assert event.fields["handle"] != 0


def test_a_library_may_be_named_as_ldd_shows_it_though_its_file_has_a_longer_version(lab):
    library = compiled("int roll(int n) { return n; }", "-shared", "-fPIC")
    shutil.copy(library, "libdice.so.1.2.3")
    c = """
        #include <dlfcn.h>
        int main() {
          int (*roll)(int) = dlsym(dlopen("./libdice.so.1.2.3", RTLD_NOW), "roll");
          printf("%d", roll(6));
        }"""
    shutil.copy(compiled(c, "-ldl"), "program")
    probe = """
        command: [./program]
        inputs: [program, libdice.so.1.2.3]
        hooks: {roll: {at: libdice.so.1!roll, fields: {n: arg0 as i32}}}"""
    result = twinrun.run(lab.probe(probe))
    assert result.faults == []
    assert [event.fields["n"] for event in twinrun.events(result.capture)] == [6]
