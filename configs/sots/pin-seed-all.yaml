description: Pin the AI clients' seeds at RNG_Seed, and the unidentified generator's too.
include: [workload-both.yaml, seed-hooks.yaml]
vars:
  unidentified_caller: {unknown: "the caller in the second record of a load, which `twinrun show` gives for log-seeds.yaml"}
hooks:
  RNG_Seed:
    pin:
      - {field: seed, caller: StrategyClient_SeedReturn}
      - {field: seed, caller: "${unidentified_caller}"}
