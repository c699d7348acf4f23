# Copy this to site.yaml, which git ignores, and fill in what a probe asks for. Nothing here is a fact about the game:
# `...` marks what only you know, and the other values only show the form. Paths on this machine count from this file.
vars:
  ## Every probe
  # installation: 'C:\Games\Sword of the Stars'
  # sha256: ...                    # certutil -hashfile "Sword of the Stars.exe" SHA256
  # address_files: [../../../re/addresses.json, ../../../re/addresses.d]
  # varying_save: ~/saves/turn1-state.sav
  # control_save: ~/saves/ref-turn2.sav
  # load_varying:                  # From the game's start to the loaded save. docs/desktop.md has the steps.
  #   - wait_window
  #   - {wait_picture: menu.png, region: [X, Y, WIDTH, HEIGHT]}
  #   - click: [X, Y]
  #   - {wait_picture: loaded.png, region: [X, Y, WIDTH, HEIGHT]}
  # load_control: ...              # The same for ref-turn2.
  # end_turn: [{press: KEY}]       # The key bound to UIC_END_TURN, under [KeyBindings] in the profile's ini file.

  ## Only if yours differ from game.yaml's
  # game: [./Sword of the Stars.exe]
  # extra_inputs: []               # Files to lay in the installation for each run. Those that they replace are put back.
  # autosave: SavedGames/(Autosave).sav
  # autosave_before: SavedGames/(Autosave EndTurn).sav

  ## Seeds
  # runai_net_id: ...              # Where RunAI has the net id, such as arg0. Its seed is arg3.
  # unidentified_caller: ...       # pin-seed-all.yaml: the caller in the second record of a load.
  # initialize: ...                # Application::Initialize, by name or address.
  # snm_run_ai: ...                # The code that handles SNMRunAI.

  ## Command capture: docs/commands.md
  # compiler: ...                  # 2005, 2008, 2010 or 2012
  # batch: ...                     # The container of blocks in ApplyTurnCommandBatch, such as arg0.
  # batch_container: ...           # vector or list
  # block_size: ...
  # player_at: ...                 # The offset of the player's id in a block.
  # lists: ...                     # Where list1 to list27 lie in a block.
  # research_fields: ...           # Where cl_SetResearchTarget has the tech's name.

  ## Word cost: docs/ledger.md
  # next_uint: ...                 # Each by name or address.
  # next_int: ...
  # next_float: ...
  # chance: ...
  # next_int_bound: ...            # Where NextInt has its bound, such as arg0.
  # next_index: ...                # Its offset in a generator; or find; or none.
  # research_generator: ...        # The client's generator in TryResearchCandidate, such as this+0x134; or none.
  # producer1: ...
  # producer2: ...
  # producer3: ...

  ## Outcome set: docs/sweeps.md
  # xnc_techs: ...                 # A list of the six names.
  # pick_leaf: ...                 # The path of player 512's ResTNm, as `twinrun diff` prints it.

# Any key of a probe may be set here too. For a game that Steam starts, make `game` Steam's command, and add:
# attach: Sword of the Stars.exe
# target: {binary: Sword of the Stars.exe}
