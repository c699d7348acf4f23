description: >-
  Player 512's research pick over pinned seeds: none may fall outside the set, and each member should be reached.
  Take it with `twinrun sweep --seeds 20`.
include: [workload-varying.yaml, seed-hooks.yaml]
vars:
  xnc_techs: {unknown: "the six XNC techs that player 512 can pick, as a list of their names"}
  pick_leaf: {unknown: "the path of player 512's ResTNm, as `twinrun diff` prints it for two autosaves"}

hooks:
  RunAI:
    pin: {field: seed, by: net_id}

sweep:
  outcome:
    pick: {leaf: "${pick_leaf}", file: "${autosave}"}
  declared: ["${xnc_techs}", BIO_GnMod]
