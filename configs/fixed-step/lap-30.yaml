# Build first: python -m ziglang cc -O0 -fPIC -pie -rdynamic lap.c -o lap
description: A scripted lap at 30 frames a second, with the car's position at each physics step.
vars: {fps: 30, sparks: shared}
command: [./lap, "${fps}", "${sparks}"]
inputs: [lap]
hooks:
  step:
    at: physics_step
    fields:
      position: {bytes: arg0, size: 8, type: f32, when: exit}
generators:
  Random:
    object: arg0
    state: 0
    index: 4
    seed: {at: random_seed, value: arg1}
    draws:
      next: {at: random_next, words: 1}
    objects: {simulation: simulation_random, effects: effects_random}
