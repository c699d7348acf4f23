include: game.yaml
description: Counts every draw of the demo.
# Doom's generator is a table of 256 bytes. The game and its menus each step through it with an index of their own.
generators:
  play:
    object: prndindex
    index: 0
    wrap: 256
    seed: M_ClearRandom # It sets the index to 0, and takes no seed.
    draws:
      P_Random: {at: P_Random, words: 1, result: ret}
      P_SubRandom: {at: P_SubRandom, words: 2, result: ret as i32}
    regions:
      tic: {at: G_Ticker, object: prndindex}
  menu:
    object: rndindex
    index: 0
    wrap: 256
    seed: M_ClearRandom
    draws:
      M_Random: {at: M_Random, words: 1, result: ret}
