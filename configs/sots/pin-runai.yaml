description: Pin the AI clients' seeds at RunAI, by net id.
include: [workload-both.yaml, seed-hooks.yaml]
hooks:
  RunAI:
    pin: {field: seed, by: net_id}
