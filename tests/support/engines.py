"""A tiny game with an engine that can be broken in many ways, and a store of its samples that tests share."""

import shutil
import sys

import pytest

import twinrun
from support.programs import Lab

GAME = r"""
    static unsigned state;
    __attribute__((noinline)) void seed(unsigned value) { state = value; }
    __attribute__((noinline)) unsigned draw(unsigned bound) {
        state = state * 1664525u + 1013904223u;
        return (state >> 8) % bound;
    }
    int main(void) {
        unsigned value;
        getentropy(&value, 4);
        seed(value);
        unsigned roll = draw(1000000), coin = draw(2);
        FILE *out = fopen("out.json", "w");
        fprintf(out, "{\"turn\": 2, \"name\": \"game\", \"rolls\": [%u, %u], \"coin\": %u}\n", roll, draw(1000000), coin);
    }
"""
ENGINE = r"""
    import gzip, json, os, subprocess, sys, time

    state, bug, lines = int(sys.argv[1], 16), os.environ["BUG"], []

    def draw(bound):
        global state
        state = (state * 1664525 + 1013904223) % 2**32
        lines.append({"hook": "draw", "bound": bound, "value": (state >> 8) % bound})
        return lines[-1]["value"]

    roll, coin = draw(1000000), draw(3 if bug == "bound" else 2)
    save = {"turn": 2, "name": "game", "rolls": [roll, draw(1000000)], "coin": coin}
    if "rolls" in bug:
        save["rolls"] = [-1, -1]
    if "name" in bug or (bug == "heads" and coin):
        save["name"] = "other"
    content = json.dumps(save).encode() + b"\n"
    if bug == "gzip":
        content = gzip.compress(content)
    if bug == "cut":
        content = gzip.compress(content)[:-9]
    if bug != "silent":
        open(os.environ.get("OUT", "out.json"), "wb").write(b"" if bug == "empty" else content)
    if bug != "untraced":
        open("trace.jsonl", "w").write("".join(json.dumps(line) + "\n" for line in lines))
    if bug == "crash":
        print("the last words", file=sys.stderr, flush=True)
        os.abort()
    if bug == "hang":
        child = subprocess.Popen(["sleep", "600"])
        open(os.environ["CHILDREN"], "a").write(f"{child.pid}\n")
        time.sleep(600)
    sys.exit(5 if bug == "status" else 0)
"""
PROBE = f"""
command: [./program]
inputs: [program, in.json]
outputs: [out.json]
hooks:
  seed: {{at: seed, fields: {{seed: arg0}}, pin: seed}}
  draw: {{at: draw, fields: {{bound: arg0, value: ret}}}}
vars: {{bug: none}}
engine:
  command: ['{sys.executable}', -S, engine.py, "${{original.seeds}}"]
  inputs: [engine.py]
  env: {{BUG: "${{bug}}"}}
  from: in.json
"""
SAMPLES = 5
"""With the first five seeds of a sweep, the coin falls both ways."""


def lay_game(lab):
    lab.probe("", GAME)
    lab.write("probe.yaml", PROBE)
    lab.write("engine.py", ENGINE)
    lab.write("in.json", '{"turn": 1, "name": "game", "rolls": [-1, -1], "coin": -1}\n')


def amended(lab, more):
    """Writes a probe that lays more keys over the shared one."""
    return lab.write("more.yaml", f"include: probe.yaml\n{more}\n")


@pytest.fixture(scope="session")
def sampled_once(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("sampled"))
    lay_game(lab)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(lab.folder)
        patch.setenv("TWINRUN_HOME", str(tmp_path_factory.mktemp("home")))
        return lab, twinrun.match("probe.yaml", seeds=SAMPLES)


@pytest.fixture
def sampled(sampled_once, lab):
    """The first match, with its folder copied here and the original left behind, as in an engine's CI."""
    shutil.copytree(sampled_once[0].folder, lab.folder, dirs_exist_ok=True)
    (lab.folder / "program").unlink()
    return sampled_once[1]
