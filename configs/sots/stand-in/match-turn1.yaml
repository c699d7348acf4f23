description: Match the stand-in's engine on the first turn, which depends on the AI clients' seeds.
include: [../workload-varying.yaml, engine.yaml]
vars:
  save: SavedGames/turn1-state.sav
