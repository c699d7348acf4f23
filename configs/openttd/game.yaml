description: Debian's OpenTTD makes a world of 128 by 128 tiles and runs it for some ticks, with no window.
vars: {ticks: 100}
command: [/usr/games/openttd, -x, -c, openttd.cfg, -v, "null:ticks=${ticks}", -s, "null", -m, "null", -g]
inputs: [openttd.cfg]
outputs: [save/autosave/exit.sav]
env: {XDG_DATA_HOME: ., XDG_CONFIG_HOME: .}
generators:
  Random:
    object: this
    state: 0
    step:
      state: {a: u32, b: u32}
      next: |
        old = a
        a += rotr32(b ^ 0x1234567f, 7) + 1
        b = rotr32(old, 3) - 1
    draws:
      Next: {at: "Randomizer::Next()", words: 1, result: ret as u32}
      Below: {at: "Randomizer::Next(unsigned int)", words: 1, bound: arg0 as u32, result: ret as u32}
    objects: {game: _random, interface: _interactive_random}
hooks:
  seed: {at: SetRandomSeed, fields: {seed: arg0 as u32}, pin: seed}
