description: Pin the AI clients' seeds at RNG_Seed on the control turn.
include: [workload-control.yaml, seed-hooks.yaml]
hooks:
  RNG_Seed:
    pin: {field: seed, caller: StrategyClient_SeedReturn}
