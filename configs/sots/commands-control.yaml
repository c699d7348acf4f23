description: Capture the control turn's seeds, commands and autosave from one process.
include: [workload-control.yaml, commands-hooks.yaml]
