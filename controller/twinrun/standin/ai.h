/* The stand-in game: the AI clients. */
#pragma once

#include "sim.h"

typedef struct {
    u32 net_id;
    u32 research_roll;
    u8 unused[0x12c];
    RNG rng;
} StrategyClient;

_Static_assert(offsetof(StrategyClient, rng) == 0x134, "the generator's offset is on record");

extern u32 g_SecondHop;

METHOD void StrategyClient_Construct(StrategyClient *self, u32 net_id, u32 seed);
METHOD void StrategyClient_PlanTurn(StrategyClient *self, u32 turn, Player *player, Block *block);
