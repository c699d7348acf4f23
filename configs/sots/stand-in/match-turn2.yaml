description: Match the stand-in's engine on the second turn, in which fleets get their orders.
include: [../workload-control.yaml, engine.yaml]
vars:
  save: SavedGames/ref-turn2.sav
