# What is on record of the game's turn commands. It is applied when a capture is read, so after a correction
# `--layouts layouts.yaml` reads an old capture anew. `wire: unknown` and `unknown: true` mark what nobody has measured.
site: site.yaml
vars:
  player_at: {unknown: "the offset of the player's id in a block of turn commands"}
  # As in game.yaml, so that this file can be read alone.
  autosave: SavedGames/(Autosave).sav
  autosave_before: SavedGames/(Autosave EndTurn).sav

layouts:
  Block:
    key: player
    unused: [player, rate, target, boost, group4, group5]
    fields:
      player: {type: u32, at: "${player_at}"}
      rate: {type: bool, at: 0x0c}
      target: {type: bool, at: 0x14}
      tech: {type: u32, at: 0x10, when: target}
      boost: {type: bool, at: 0x20}
      group4: {type: bool, at: 0x2c}
      group5: {type: bool, at: 0x3c}
    members:
      list1: ShipDesign
      list3: Build
      list5: SystemRates
      list8: FleetMove
      list10: List10
      list14: FleetTask
      list23: Population

  # Its name lies past 48 bytes. With enough `words`, it is recognised by its shape.
  ShipDesign:
    wire: unknown

  Build:
    fields:
      word0: {type: u32, unknown: true}
      word1: {type: u32, unknown: true}
      word2: {type: u32, unknown: true}
      word3: {type: u32, unknown: true}
    wire: [word3, word2, word1, word0]

  SystemRates:
    size: 32
    fields:
      rates_memory_order_u32: {type: u32, count: 8, at: 0}
      rates_memory_order_f32: {type: f32, count: 8, at: 0}
    wire: unknown

  # The types of the vectors' elements in lists 8 and 10 are not on record: they are shown as words.
  FleetMove:
    fields:
      word0: {type: u32, unknown: true}
      route: {type: vector, of: u32}
    wire: unknown

  List10:
    fields:
      word0: {type: u32, unknown: true}
      word1: {type: u32, unknown: true}
      items: {type: vector, of: u32, unknown: true}
    wire: unknown

  # The three bytes after byte8 are heap garbage.
  FleetTask:
    fields:
      word0: {type: u32, unknown: true}
      word1: {type: u32, unknown: true}
      byte8: {type: u8, unknown: true}
    wire: unknown

  # The word after the vector is not a field. In Visual C++ 2010 it is the vector's own allocator slot.
  Population:
    fields:
      word0: {type: u32, unknown: true}
      vtable: ptr
      body: {type: vector, of: PopulationBody}
    wire: unknown

  PopulationBody:
    fields:
      words: {type: u32, count: 5, unknown: true}
      process_pointer: {type: u32, noise: true}

commands:
  hook: ApplyTurnCommandBatch
  field: batch
  load_time_blocks: 1
  names: {hook: SetResearchTarget, field: name, beside: tech}
  order: [list6, list11, list20, list19, list17, list18, list5, list23, list24, group5, target, rate,
          list1, list4, list3, list21, list2, list22, list9, list10, list12, list13, list14, list15, list16,
          list7, list8, list25, list27, list26, boost, group4]
  counter:
    leaf: /Sim/ModCount
    before: ${autosave_before}
    after: ${autosave}
    turn: 2
    # Seen for lists 1, 3, 5, 8, 10 and 14. The gate group5 and lists 17 to 27 are free.
    costs: {rate: 1, target: 1, boost: 1, group4: 1,
            list1: 1, list2: 1, list3: 1, list4: 1, list5: 1, list6: 1, list7: 1, list8: 1,
            list9: 1, list10: 1, list11: 1, list12: 1, list13: 1, list14: 1, list15: 1, list16: 1}
