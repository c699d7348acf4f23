/* The stand-in game: the simulation. */
#include "sim.h"

/* Only the ids 144, 90 and 288 are on record. */
static const Tech techs[] = {
    {144, "IND_Waldo"},     {90, "DRV_PlsFiss"},    {288, "XNC_TrnsMorr2"},
    {901, "XNC_StandIn1"},  {902, "XNC_StandIn2"},  {903, "XNC_StandIn3"},
    {904, "XNC_StandIn4"},  {905, "XNC_StandIn5"},  {906, "BIO_GnMod"},
};

const Tech *Tech_ByName(const char *name) {
    for (size_t i = 0; i < COUNT(techs); i++)
        if (!strcmp(techs[i].name, name)) return &techs[i];
    Fail("no tech is called %s", name);
}

static const char *tech_name(u32 id) {
    for (size_t i = 0; i < COUNT(techs); i++)
        if (techs[i].id == id) return techs[i].name;
    Fail("no tech has the id %u", id);
}

void StrategySim_NewGame(StrategySim *self) {
    *self = (StrategySim){
        .turn = 1,
        .players = {{HUMAN, "Human", "stand-in-secret"}, {32, "AI One"}, {496, "AI Two"}, {512, "AI Three"}},
    };
    RNG_Seed(&self->rng, 0);
}

Player *StrategySim_Player(StrategySim *self, u32 id) {
    for (int i = 0; i < PLAYERS; i++)
        if (self->players[i].id == id) return &self->players[i];
    Fail("no player has the id %u", id);
}

METHOD void StrategySim_BeginProcessTurn(StrategySim *self) {
    static const u32 hive_positions[HIVES] = {192, 211};
    if (self->turn != 1) return;
    for (int i = 0; i < HIVES; i++) {
        /* Stands for the draws, unknown to us, that bring the generator to the positions on record. */
        while (self->rng.next_index < hive_positions[i]) RNG_NextFloat(&self->rng);
        self->hives[i] = RNG_NextInt(&self->rng, 10);
    }
}

static void apply_element(Player *player, int list, const u8 *element) {
    switch (list) {
    case DESIGNS: snprintf(player->design, TEXT, "%s", String_Text(element + DESIGN_NAME)); break;
    case BUILDS: player->ships += AT(u32, element, 4); break;
    case SYSTEM_RATES: memcpy(player->system_rates, element + 4, sizeof player->system_rates); break;
    case FLEET_MOVES: memcpy(player->route, Vector_First(element + MOVE_ROUTE), sizeof player->route); break;
    case LIST_10: player->cargo += AT(u32, Vector_First(element + LIST_10_ITEMS), 0); break;
    case FLEET_TASKS: player->tasks += AT(u32, element, 4) + element[8]; break;
    case POPULATION: player->people += AT(u32, Vector_First(element + POPULATION_BODY), 0); break;
    }
}

enum { RATE = LISTS + 1, TARGET, BOOST, GROUP4, GROUP5 };

/* Returns the rise in ModCount. */
static u32 apply_step(Player *player, const Block *block, int step) {
    switch (step) {
    case RATE:
        if (block->rate_gate) player->rate = block->rate;
        return block->rate_gate;
    case TARGET:
        if (block->target_gate) {
            player->tech = block->tech;
            strcpy(player->tech_name, tech_name(block->tech));
        }
        return block->target_gate;
    case BOOST: return block->boost_gate;
    case GROUP4: return block->group4_gate;
    case GROUP5: return 0;
    }
    u32 elements = 0;
    for (u8 *element = NULL; (element = Block_Next(block, step, element)); elements++)
        apply_element(player, step, element);
    return step <= 16 ? elements : 0;
}

METHOD void StrategySim_ApplyTurnCommandBatch(StrategySim *self, const void *blocks) {
    static const int order[] = {
        6, 11, 20, 19, 17, 18, 5, 23, 24, GROUP5, TARGET, RATE,
        1, 4, 3, 21, 2, 22, 9, 10, 12, 13, 14, 15, 16, 7, 8, 25, 27, 26, BOOST, GROUP4,
    };
    const Block *first = (Block *)Vector_First(blocks), *last = (Block *)Vector_Last(blocks);
    for (size_t i = 0; i < COUNT(order); i++)
        for (const Block *block = first; block < last; block++)
            if (block->player)
                self->mod_count += apply_step(StrategySim_Player(self, block->player), block, order[i]);
}
