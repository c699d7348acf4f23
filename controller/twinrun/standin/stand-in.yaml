description: The stand-in game's first turn, with the AI clients' seeds logged and pinned.
vars:
  game: stand-in
command: ["./${game}", --load, turn1-state.sav, --end-turn]
inputs: ["${game}", SavedGames]
outputs: [SavedGames/(Autosave).sav]
target:
  address_files: addresses.json
hooks:
  RunAI:
    at: StrategyApp_RunAI
    convention: thiscall
    fields: {net_id: arg0, seed: arg3}
    pin: {field: seed, by: net_id}
control:
  command: ["./${game}", --load, ref-turn2.sav, --end-turn]
