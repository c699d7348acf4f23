include: game.yaml
description: Counts the draws of each stage of making the world, and of each tick.
generators:
  Random:
    # The game seeds inline: just before StartupEconomy, and twice for each kind of vehicle in StartupEngines.
    resets:
      Economy: {at: StartupEconomy, object: _random}
      Engines: {at: StartupEngines, object: _random}
    regions:
      Landscape: {at: GenerateLandscape, object: _random}
      ClearTile: {at: GenerateClearTile, object: _random}
      Towns: {at: GenerateTowns, object: _random}
      Industries: {at: GenerateIndustries, object: _random}
      Trees: {at: GenerateTrees, object: _random}
      Tick: {at: StateGameLoop, object: _random}
