description: The control turn with no hooks.
include: workload-control.yaml
