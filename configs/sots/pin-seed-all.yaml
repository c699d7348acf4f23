description: Pin the AI clients' seeds at RNG_Seed, and the unidentified generator's too.
include: [workload-both.yaml, seed-hooks.yaml]
vars:
  unidentified_caller: {unknown: "the caller in the second record of a load, which `twinrun show` gives for log-seeds.yaml"}
hooks:
  RNG_Seed:
    pin:
      - {field: seed, caller: StrategyClient_SeedReturn}
      # Any constant will do. --seeds gives the clients' values, and --pin-from replays all four.
      - {field: seed, caller: "${unidentified_caller}", value: 1}
