description: Four turns of Debian's freeciv-server between AI players. Three pins make its save repeat byte for byte.
vars:
  port: 5557
command: [/usr/games/freeciv-server, --bind, 127.0.0.1, --Announce, none, -p, "${port}", -e, -r, game.serv]
inputs: [game.serv]
outputs: ["final*.sav"]
user: nobody # It refuses to run as root.
hooks:
  entropy:
    at: getentropy
    fields:
      buffer: {bytes: arg0, size: arg1, when: exit}
    pin: buffer
  clock:
    at: time
    fields: {now: ret as i64}
    pin: {field: now, value: 1700000000}
  stopwatch: # The save records how long the last turn took, which on a busy machine is more than 0.
    at: gettimeofday
    fields:
      now: {bytes: arg0, size: 16, when: exit}
    pin: {field: now, value: 00f15365 00000000 00000000 00000000}
