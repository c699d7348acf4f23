"""Following programs on x86, on the Linux underneath the rig, whatever this machine is."""

import shutil

import pytest

import twinrun
from support.programs import compiled
from twinrun.guests import registry

pytestmark = [pytest.mark.windows, pytest.mark.timeout(900)]

RELAY = """
    #include <sys/wait.h>
    __attribute__((noinline)) int draw(int n) { volatile int kept = n; return 5 * kept + 3; }
    int main(int argc, char **argv) {
      if (!fork()) _exit(draw(8 * sizeof(void *)));
      wait(0);
      if (argc > 1) execv(argv[1], argv + 1);
      puts("done");
    }"""


def test_programs_of_both_word_sizes_replace_one_another(lab, rig):
    registry.add(rig.linux_guest())
    for name, target in (("wide", "linux-x86_64"), ("narrow", "linux-x86")):
        shutil.copy(compiled(RELAY, "-rdynamic", "-fPIC", "-pie", target=target), name)
    probe = """
        command: [./wide, ./narrow, ./narrow, ./wide]
        inputs: [wide, narrow]
        timeout: 400
        hooks: {draw: {at: draw, fields: {bits: arg0}}}"""
    result = twinrun.run(lab.probe(probe), guest=rig.admin_host)
    assert result.faults == []
    assert [(each.process, each.fields["bits"]) for each in twinrun.events(result.capture)] == [
        ("wide/fork1", 64),
        ("wide/narrow/fork1", 32),
        ("wide/narrow/narrow/fork1", 32),
        ("wide/narrow/narrow/wide/fork1", 64),
    ]
