description: The stand-in game's first turn, played through its Direct3D window.
include: stand-in.yaml
vars:
  open_list:
    - wait_window: Stand-in game
    - {wait_picture: menu.png, at: [10, 10]}
    - {click: [160, 100], until: {picture: saves.png, at: [10, 10]}}
  play:
    - {click: [160, 210], until: {picture: game.png, at: [10, 10]}}
    - press: e
    - stop
command: ["./${game}"]
timeout: 180
steps: ["${open_list}", {click: [160, 79]}, "${play}"]
control:
  command: ["./${game}"]
  steps: ["${open_list}", {click: [160, 59]}, "${play}"]
