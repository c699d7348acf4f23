description: Debian's Moria rolls up a male human, and is stopped when it asks whether to keep him.
command: [/usr/games/moria, -n]
terminal: true
steps:
  - wait_output: continue
  - {send: " ", enter: false}
  - wait_output: Half-Troll
  - {send: a, enter: false}
  - wait_output: Female
  - {send: m, enter: false}
  - wait_output: characteristics
  - stop
