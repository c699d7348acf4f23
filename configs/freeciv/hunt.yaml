description: Four turns of Debian's freeciv-server between AI players, with no hooks. `twinrun hunt` finds what to pin.
vars:
  port: 5557
command: [/usr/games/freeciv-server, --bind, 127.0.0.1, --Announce, none, -p, "${port}", -e, -r, game.serv]
inputs: [game.serv]
outputs: ["final*.sav"]
user: nobody # It refuses to run as root.
