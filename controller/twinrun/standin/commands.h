/* The stand-in game: one player's block of turn commands. */
#pragma once

#include "containers.h"

enum { LISTS = 27 };
enum {
    DESIGNS = 1,
    BUILDS = 3,
    SYSTEM_RATES = 5,
    FLEET_MOVES = 8,
    LIST_10 = 10,
    FLEET_TASKS = 14,
    POPULATION = 23,
};

typedef struct {
    u32 player;
    u32 unused;
    float rate;
    bool rate_gate;
    u32 tech;
    bool target_gate;
    u32 boost[2];
    bool boost_gate;
    u32 group4[2];
    bool group4_gate;
    u32 group5[3];
    bool group5_gate;
    void *lists[LISTS][8]; /* Room for a container of any layout. */
} Block;

_Static_assert(offsetof(Block, rate_gate) == 0x0c && offsetof(Block, tech) == 0x10 &&
                   offsetof(Block, target_gate) == 0x14 && offsetof(Block, boost_gate) == 0x20 &&
                   offsetof(Block, group4_gate) == 0x2c && offsetof(Block, group5_gate) == 0x3c,
               "the gates' offsets are on record");

/* Where the containers lie inside elements. */
enum { DESIGN_NAME = 0x38, MOVE_ROUTE = POINTER, LIST_10_ITEMS = 8, POPULATION_BODY = 2 * POINTER };

void Block_Construct(Block *block, u32 player);
void Block_LeaveUnused(Block *block);

/* The element of a list after `element`: the first one after NULL, and NULL after the last. */
u8 *Block_Next(const Block *block, int list, u8 *element);

void Block_AddDesign(Block *block, u32 design, const char *name, const char *hull);
void Block_AddBuild(Block *block, u32 system, u32 design, u32 ships, u32 order);
void Block_AddSystemRates(Block *block, u32 system, const float rates[7]);
void Block_AddFleetMove(Block *block, u32 fleet, const u32 *route, size_t hops);
void Block_AddList10(Block *block, u32 first, u32 second, const u32 *items, size_t count);
void Block_AddFleetTask(Block *block, u32 fleet, u32 task, bool flag);
void Block_AddPopulation(Block *block, u32 system, u32 people);
