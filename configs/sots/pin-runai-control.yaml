description: Pin the AI clients' seeds at RunAI on the control turn.
include: [workload-control.yaml, seed-hooks.yaml]
hooks:
  RunAI:
    pin: {field: seed, by: net_id}
