description: Log the seeds of the first turn.
include: [workload-both.yaml, seed-hooks.yaml]
