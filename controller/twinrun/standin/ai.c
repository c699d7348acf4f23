/* The stand-in game: what the AI clients order. Only player 512's research depends on a draw. */
#include "ai.h"

u32 g_SecondHop = 7;

METHOD void StrategyClient_Construct(StrategyClient *self, u32 net_id, u32 seed) {
    memset(self, 0, sizeof *self);
    self->net_id = net_id;
    RNG_Seed(&self->rng, seed);
}

METHOD const char *ResearchProducer_Scripted(StrategyClient *self) {
    return self->net_id == 32 ? "IND_Waldo" : self->net_id == 496 ? "DRV_PlsFiss" : NULL;
}

METHOD const char *ResearchProducer_Xeno(StrategyClient *self) {
    static const char *const picks[] = {"XNC_TrnsMorr2", "XNC_StandIn1", "XNC_StandIn2", "XNC_StandIn3",
                                        "XNC_StandIn4",  "XNC_StandIn5", NULL};
    /* A whole word goes into the save, so that two unpinned runs do not agree one time in seven. */
    self->research_roll = RNG_NextUInt(&self->rng);
    return picks[RNG_NextInt(&self->rng, COUNT(picks))];
}

METHOD const char *ResearchProducer_Fallback(StrategyClient *self) {
    return self->net_id == 512 ? "BIO_GnMod" : NULL;
}

METHOD const char *TryResearchCandidate(StrategyClient *self) {
    const char *name = ResearchProducer_Scripted(self);
    if (!name) name = ResearchProducer_Xeno(self);
    if (!name) name = ResearchProducer_Fallback(self);
    return name;
}

u32 cl_SetResearchTarget(const char *name, Block *block) {
    block->tech = Tech_ByName(name)->id;
    block->target_gate = true;
    return block->tech;
}

static void order_fleets(Block *block) {
    Block_AddFleetMove(block, 700, (u32[HOPS]){3, g_SecondHop, 12}, HOPS);
    Block_AddList10(block, 700, 3, (u32[]){41, 42}, 2);
    Block_AddFleetTask(block, 700, 2, true);
    Block_AddFleetTask(block, 701, 5, false);
}

METHOD void StrategyClient_PlanTurn(StrategyClient *self, u32 turn, Player *player, Block *block) {
    /* Draws that decide nothing: a differing seed need not mean a differing save. */
    RNG_NextFloat(&self->rng);
    RNG_Chance(&self->rng, 0.5f);

    block->rate = 0.25f;
    block->rate_gate = true;
    if (!player->tech) {
        cl_SetResearchTarget(TryResearchCandidate(self), block);
        player->research_roll = self->research_roll;
    }
    if (self->net_id == 32) {
        if (turn == 1) Block_AddDesign(block, 600, "Stand-in Armoured Explorer", "Destroyer");
        else order_fleets(block);
        Block_AddBuild(block, 3, 600, 2, 800 + turn);
    }
    if (self->net_id == 496) {
        Block_AddSystemRates(block, 5, (float[]){0.5f, 0.25f, 0.125f, 0.125f, 0.0f, 1.0f, 0.75f});
        Block_AddPopulation(block, 5, 1000 * turn);
    }
}
