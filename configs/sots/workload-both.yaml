# The varying workload, with the control workload to show that the hooks and pins change nothing else.
include: workload-varying.yaml
control:
  inputs: ["${extra_inputs}", {from: "${control_save}", to: SavedGames/}]
  steps: ["${load_control}", "${end_turn}", {stop: true, quiet: "${quiet}"}]
