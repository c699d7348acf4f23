# The 32-bit stand-in, played through its window as the game must be.
include: common.yaml
vars:
  game: [./stand-in.exe]
  extra_inputs: [stand-in.exe]
  load_varying:
    - wait_window: Stand-in game
    - {wait_picture: menu.png, at: [10, 10]}
    - click: [320, 200] # Load
    - {wait_picture: saves.png, at: [10, 10]}
    - click: [320, 118] # A run lays one save, so it is in the first row.
    - click: [320, 420] # OK
    - {wait_picture: game.png, at: [10, 10]}
  load_control: ${load_varying}
  end_turn: [press: e]
  quiet: 0.5

  block_size: 0x3a0
  lists:
    list: {repeat: 27, at: 0x40, step: 0x20, container: vector}
    list1: {size: 112}
    list14: {container: list}
