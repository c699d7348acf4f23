description: Debian's VMS Empire makes a world, and its AI plays 100 turns.
command: [/usr/games/empire, -d, 0]
env: {TERM: vt100}
steps:
  - send: 0 # The difficulty.
  - send: AN100 # Build armies, and give the AI this many free turns.
  - send: SQY # Save, quit, yes.
outputs: [empsave.dat]
fixed_addresses: true # The save holds pointers.
generators:
  rand:
    algorithm: glibc
    seed: {at: srand, value: arg0}
    draws:
      rand: {at: rand, words: 1, result: ret}
hooks:
  rand.seed: {pin: seed}
