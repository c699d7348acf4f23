"""A place that a run never reached is not blamed on the probe."""

import shutil

import twinrun
from support.programs import compiled

LAUNCHER = 'int main() { execl("./game", "game", NULL); }'
# It ends while Frida loads its agent, which a program that resists being hooked may do too.
GAME = """
    void draw(void) {}
    int pthread_create() { _exit(0); }
    int main() { draw(); }"""


def test_a_program_that_frida_cannot_instrument_is_named_and_not_the_place_that_it_has(lab):
    shutil.copy(compiled(LAUNCHER), "launcher")
    shutil.copy(compiled(GAME), "game")
    probe = lab.probe("command: [./launcher]\ninputs: [launcher, game]\nhooks: {draw: draw}")
    assert twinrun.run(probe).faults[0].startswith("Frida could not instrument launcher/game")
