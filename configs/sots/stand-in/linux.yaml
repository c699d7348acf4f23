# The 64-bit stand-in, which has no window and reads lines.
include: common.yaml
vars:
  game: [./stand-in]
  extra_inputs: [stand-in]
  load_varying: [send: load turn1-state.sav, wait_output: loaded]
  load_control: [send: load ref-turn2.sav, wait_output: loaded]
  end_turn: [send: end, wait_output: turn ended]
  quiet: 0

  block_size: 0x700
  lists:
    list: {repeat: 27, at: 0x40, step: 0x40, container: vector}
    list1: {size: 136}
    list14: {container: list}
