description: Pin the AI clients' seeds at RNG_Seed, in call order.
include: [workload-both.yaml, seed-hooks.yaml]
hooks:
  RNG_Seed:
    pin: {field: seed, caller: StrategyClient_SeedReturn}
