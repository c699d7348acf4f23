description: >-
  The words that TryResearchCandidate draws, the bound of each NextInt in it, and which producer returns a tech.
  Read a capture with `twinrun ledger`.
include: [workload-both.yaml, generators.yaml]
vars:
  research_generator: {unknown: "the client's generator in TryResearchCandidate, such as this+0x134; or none"}
  producer1: {unknown: "the address of the first of the three research producers"}
  producer2: {unknown: "the address of the second"}
  producer3: {unknown: "the address of the third"}

generators:
  RNG:
    regions:
      TryResearchCandidate: {at: TryResearchCandidate, object: "${research_generator}"}

hooks:
  RNG.client:
    pin: {field: seed, by: id}
  Producer1: {at: "${producer1}", fields: {result: ret as ptr}}
  Producer2: {at: "${producer2}", fields: {result: ret as ptr}}
  Producer3: {at: "${producer3}", fields: {result: ret as ptr}}
