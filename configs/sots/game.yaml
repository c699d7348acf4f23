# What both workloads share. Your own saves and autosaves are set aside for each run, and put back after it.
include: target.yaml
vars:
  installation: {unknown: "the game's folder on the guest"}
  game: [./Sword of the Stars.exe]
  extra_inputs: [] # Files to lay in the installation for each run, beside the save.
  end_turn: {unknown: "the steps that end the turn, such as pressing the key bound to UIC_END_TURN"}
  # The game translates these names.
  autosave: SavedGames/(Autosave).sav
  autosave_before: SavedGames/(Autosave EndTurn).sav
  quiet: 2 # Seconds for which a save must stay as it is.
  control_save: {unknown: "the save ref-turn2, on this machine"}
  load_control: {unknown: "the steps from starting the game to having ref-turn2 loaded"}

directory: ${installation}
command: ${game}
outputs: ["${autosave}", "${autosave_before}"]
protect: [SavedGames/*]
timeout: 180
