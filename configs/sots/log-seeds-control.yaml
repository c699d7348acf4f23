description: Log the seeds of the control turn.
include: [workload-control.yaml, seed-hooks.yaml]
