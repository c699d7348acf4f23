description: The stand-in game's first turn, played through its window.
include: stand-in.yaml
vars:
  open_list:
    - wait_window: Stand-in game
    - {wait_picture: menu.png, at: [10, 10]}
    - click: [320, 200]
    - {wait_picture: saves.png, at: [10, 10]}
  play:
    - click: [320, 420]
    - {wait_picture: game.png, at: [10, 10]}
    - press: e
    - stop
command: ["./${game}"]
timeout: 120
steps: ["${open_list}", {click: [320, 158]}, "${play}"]
control:
  command: ["./${game}"]
  steps: ["${open_list}", {click: [320, 118]}, "${play}"]
