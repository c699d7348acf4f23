"""The stand-in's generator as a probe declares it."""

STAND_IN_GENERATOR = """
generators:
  RNG:
    algorithm: mt19937
    object: this
    state: 4
    index: 0x9c8
    seed: {at: RNG_Seed, value: arg0}
    draws:
      NextUInt: {at: RNG_NextUInt, words: 1, result: ret}
      NextInt: {at: RNG_NextInt, bound: arg0}
      NextFloat: {at: RNG_NextFloat, words: 1}
      Chance: {at: RNG_Chance, words: 1}
    objects: {global: g_GlobalRNG}
    owners:
      client: {at: StrategyApp_RunAI, convention: thiscall, id: arg0}
    regions:
      TryResearchCandidate: {at: TryResearchCandidate, object: this+0x134, id: u32(this)}
"""


def declaring(lab, *, without=None, replacing=("", ""), more="", target="native"):
    """Lays the stand-in and writes a probe with that generator, less the line that starts with `without`."""
    lines = STAND_IN_GENERATOR.replace(*replacing).splitlines(keepends=True)
    kept = "".join(line for line in lines if not (without and line.lstrip().startswith(without)))
    return lab.write("ledger.yaml", f"include: {lab.stand_in(target).name}{kept}{more}")
