description: The first turn with no hooks.
include: workload-varying.yaml
