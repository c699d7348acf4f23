# A load gives eight records. `state` is mt[624] after seeding.
hooks:
  RNG_Seed:
    at: RNG_Seed
    fields:
      this: this
      seed: arg0
      state: {bytes: this+4, size: 2496, type: u32, when: exit}
  RunAI:
    at: StrategyApp_RunAI
    convention: thiscall
    fields:
      net_id: ${runai_net_id}
      seed: arg3
