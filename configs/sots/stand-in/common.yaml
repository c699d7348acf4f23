# A site file for the stand-in, which ../rehearse.py lays in this folder of its copy. No value here is a fact about the game.
vars:
  # With no installation, each run has an empty folder on the guest, and lays the program there.
  nowhere:
  installation: ${nowhere}
  address_files: [addresses.json]
  varying_save: SavedGames/turn1-state.sav
  control_save: SavedGames/ref-turn2.sav

  runai_net_id: arg0
  initialize: Application_Initialize
  snm_run_ai: StrategyApp_RunAI

  compiler: 2010
  batch: arg0
  batch_container: vector
  player_at: 0
  research_fields: {name: {string: arg0, type: cp1252}, tech: ret}

  next_uint: RNG_NextUInt
  next_int: RNG_NextInt
  next_float: RNG_NextFloat
  chance: RNG_Chance
  next_int_bound: arg0
  next_index: 0x9c8
  research_generator: this+0x134
  producer1: ResearchProducer_Scripted
  producer2: ResearchProducer_Xeno
  producer3: ResearchProducer_Fallback

  xnc_techs: [XNC_TrnsMorr2, XNC_StandIn1, XNC_StandIn2, XNC_StandIn3, XNC_StandIn4, XNC_StandIn5]
  pick_leaf: /Sim/Player[512]/ResTNm
