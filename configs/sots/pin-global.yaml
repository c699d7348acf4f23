description: Seed the global generator with a constant once Application::Initialize returns.
include: [workload-both.yaml, seed-hooks.yaml, global-hooks.yaml]
hooks:
  Initialize:
    # Any constant will do. --seeds gives another.
    call: {function: RNG_Seed, this: g_GlobalRNG, args: [1], when: exit}
