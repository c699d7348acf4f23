# The stand-in's engine, and the hooks that its trace is compared with. The two probes beside this add a workload.
include: [../commands-hooks.yaml, ../generators.yaml]
vars:
  python: python3

generators:
  RNG:
    draws:
      NextInt: {result: ret}

exported_seeds: {hook: RunAI, key: net_id}

engine:
  command: ["${python}", engine.py, "${save}", --ai-seed, "${original.ai_seed}", --copied, "${original.copied}"]
  inputs: [engine.py]
  trace: trace.jsonl
  from: ${save}
  copied: /Summary/CodeSum
