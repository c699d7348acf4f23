# Load ref-turn2 and end the turn. On record: the same autosave in seven processes, with any hooks.
include: game.yaml
inputs: ["${extra_inputs}", {from: "${control_save}", to: SavedGames/}]
steps: ["${load_control}", "${end_turn}", {stop: true, quiet: "${quiet}"}]
