command: [./draws, "${size}"]
inputs: [draws]
vars: {size: 10}
generators:
  MT:
    algorithm: mt19937
    object: arg0
    state: 0
    index: 2496
    seed: {at: seed, value: arg1}
    draws:
      next: {at: next, words: 1, result: ret}
      below: {at: below, bound: arg1}
    regions:
      turn: {at: turn, object: arg0}
