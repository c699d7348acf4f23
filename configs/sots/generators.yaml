# Mars::RNG, for `twinrun ledger`. Include it beside a workload. docs/generators.md explains the keys.
include: target.yaml
vars:
  next_uint: {unknown: "the address of Mars::RNG::NextUInt, or its name in your address files"}
  next_int: {unknown: "the same for NextInt"}
  next_float: {unknown: "the same for NextFloat"}
  chance: {unknown: "the same for Chance"}
  next_int_bound: {unknown: "where NextInt has its bound, such as arg0"}
  next_index: {unknown: "the offset of next_index in a generator; or find, and the ledger suggests it; or none"}
  left: none # The offset of `left`, which does as well as next_index.

generators:
  RNG:
    algorithm: mt19937
    object: this
    state: 4
    index: ${next_index}
    left: ${left}
    seed: {at: RNG_Seed, value: arg0}
    draws:
      # That NextUInt takes one word is assumed, and checked against the counter.
      NextUInt: {at: "${next_uint}", words: 1, result: ret}
      NextInt: {at: "${next_int}", bound: "${next_int_bound}"}
      NextFloat: {at: "${next_float}"}
      Chance: {at: "${chance}"}
    objects: {global: g_GlobalRNG}
    owners:
      # By the seed, since it is not on record that RunAI is what constructs the client.
      client: {at: StrategyApp_RunAI, convention: thiscall, id: "${runai_net_id}", seed: arg3}
