# The hooks that capture turn commands. commands.yaml and commands-control.yaml add a workload to them.
include: layouts.yaml
vars:
  words: 12 # Of each element, at most 64.
  deep: on
  compiler: {unknown: "the game's Visual C++: 2005, 2008, 2010 (the likeliest) or 2012"}
  batch: {unknown: "the address of the container of blocks in ApplyTurnCommandBatch, such as arg0"}
  batch_container: {unknown: "what holds the blocks: vector or list"}
  block_size: {unknown: "the bytes in one block"}
  lists: {unknown: "where list1 to list27 lie in a block, and whether each is a vector or a list"}
  research_fields: {unknown: "where cl_SetResearchTarget has the tech's `name`, and if it can be had, the `tech` id or `player`"}

# RNG_Seed is left out: the unidentified generator's seed differs in every process, so no two captures would be equal.
hooks:
  RunAI:
    at: StrategyApp_RunAI
    convention: thiscall
    fields: {net_id: "${runai_net_id}", seed: arg3}
    pin: {field: seed, by: net_id}
  SetResearchTarget:
    at: cl_SetResearchTarget
    fields: ${research_fields}
  ApplyTurnCommandBatch:
    at: StrategySim_ApplyTurnCommandBatch
    convention: thiscall
    fields:
      batch:
        type: Block
        walk:
          start: ${batch}
          compiler: ${compiler}
          words: ${words}
          deep: ${deep}
          container: ${batch_container}
          size: ${block_size}
          window: 0x40 # The last gate is at +0x3c.
          used_at: ${player_at} # Garbage lies behind an unused slot.
          members: ${lists}
