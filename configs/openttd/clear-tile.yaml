include: game.yaml
description: Records one function, GenerateClearTile, and compares a reimplementation with it.
vars: {ticks: 1}
generators:
  Random:
    regions:
      ClearTile: {at: GenerateClearTile, object: _random}
hooks:
  Random.Next: {within: ClearTile}
  Random.Below: {within: ClearTile}
  ClearTile:
    fields:
      width: u32(_map_size_x)
      before: {bytes: ptr(_m), size: 8*u32(_map_size)}
      after: {bytes: ptr(_m), size: 8*u32(_map_size), when: exit}
engine:
  command: [python3, clear_tile.py, "${original.events}"]
  inputs: [clear_tile.py]
  trace: trace.jsonl
  without: [save/autosave/exit.sav] # One function writes no save. The map that it leaves is in the trace.
