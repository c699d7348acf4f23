# Load turn1-state.sav and end the turn. On record: three runs without hooks gave three different autosaves.
include: game.yaml
vars:
  varying_save: {unknown: "the save turn1-state.sav, on this machine"}
  load_varying: {unknown: "the steps from starting the game to having turn1-state.sav loaded"}
inputs: ["${extra_inputs}", {from: "${varying_save}", to: SavedGames/}]
steps: ["${load_varying}", "${end_turn}", {stop: true, quiet: "${quiet}"}]
