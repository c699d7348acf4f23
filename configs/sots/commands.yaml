description: Capture the first turn's seeds, commands and autosave from one process.
include: [workload-both.yaml, commands-hooks.yaml]
