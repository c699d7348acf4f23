description: Watch the global generator's first word, from Application::Initialize to the first SNMRunAI.
include: [workload-varying.yaml, global-hooks.yaml]
vars:
  snm_run_ai: {unknown: "the code that handles SNMRunAI: its name in your address files, or its address"}
hooks:
  SNMRunAI:
    at: ${snm_run_ai}
  write:
    at: g_GlobalRNG+4
    watchpoint: {size: 4, from: Initialize, until: SNMRunAI}
