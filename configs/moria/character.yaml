description: The dice that Moria rolls for a new character, and the six stats that it shows.
include: game.yaml
target:
  address_files: [addresses.json]
generators:
  rng:
    # This is minstd_rand0's step. The game adds 1 to its seed, which that algorithm does not.
    lcg: {multiplier: 16807, increment: 0, modulus: 2147483647}
    object: rnd_seed
    state: 0
    seed: {at: setRandomSeed, value: arg0}
    draws:
      rnd: {at: rnd, words: 1, result: ret}
      randomNumber: {at: randomNumber, words: 1, bound: arg0, result: ret}
hooks:
  rng.seed: {pin: seed}
  stat: {at: statsAsString, fields: {value: arg0 as u8}}
# The screen is curses' escape sequences, which no engine would write. So these calls are compared in its place.
outputs: [{events: [rng.randomNumber, stat]}]
sweep:
  outcome:
    strength: stat[0].value
engine:
  command: [python3, engine.py, "${original.seeds}"]
  inputs: [engine.py]
  trace: trace.jsonl
