/* The stand-in game: everything that a save holds, and the rules that change it. */
#pragma once

#include "commands.h"
#include "rng.h"

enum { PLAYERS = 4, HUMAN = 16, TEXT = 64, HOPS = 3, HIVES = 2 };

typedef struct {
    u32 id;
    const char *name;
} Tech;

typedef struct {
    u32 id;
    char name[TEXT], password[TEXT];
    float rate;
    u32 tech, research_roll;
    char tech_name[TEXT], design[TEXT];
    u32 ships, people, cargo, tasks;
    float system_rates[7];
    u32 route[HOPS];
} Player;

typedef struct {
    u32 turn, mod_count;
    RNG rng;
    u32 hives[HIVES];
    Player players[PLAYERS];
} StrategySim;

const Tech *Tech_ByName(const char *name);

void StrategySim_NewGame(StrategySim *self);
Player *StrategySim_Player(StrategySim *self, u32 id);
METHOD void StrategySim_BeginProcessTurn(StrategySim *self);
METHOD void StrategySim_ApplyTurnCommandBatch(StrategySim *self, const void *blocks); /* A vector of Block. */
