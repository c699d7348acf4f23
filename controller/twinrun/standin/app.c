/* The stand-in game: starting, loading and ending a turn. */
#include "app.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <unistd.h>
#endif

#include "save.h"

enum { SLOTS = 8, CHECKED_CODE = 32 };

METHOD void Application_Initialize(StrategyApp *self) {
    memset(self, 0, sizeof *self);
#ifdef _WIN32
    LARGE_INTEGER counter;
    QueryPerformanceCounter(&counter);
    u32 seed = counter.LowPart;
#else
    u32 seed;
    if (getentropy(&seed, sizeof seed)) Fail("the system gave no entropy");
#endif
    rng_seed(&g_GlobalRNG, seed);
}

/* Given its own address, it notices a hook on itself. Its code holds no address for the loader to change. */
u32 Integrity_Checksum(const u8 *code) {
    u32 sum = 0;
    for (int i = 0; i < CHECKED_CODE; i++) sum = sum * 31 + code[i];
    return sum;
}

static void autosave(StrategyApp *self, const char *name) {
    Save_Write(&self->sim, name, Integrity_Checksum((const u8 *)Integrity_Checksum));
}

METHOD void StrategyApp_RunAI(StrategyApp *self, u32 net_id, u32 slot, u32 turn, u32 seed) {
    self->clients[slot] = Heap_Alloc(sizeof(StrategyClient));
    StrategyClient_Construct(self->clients[slot], net_id, seed);
}

METHOD void StrategyApp_OnMessage(StrategyApp *self, u32 slot) {
    u32 seed = RNG_NextUInt(&g_GlobalRNG);
    StrategyApp_RunAI(self, self->sim.players[slot].id, slot, self->sim.turn, seed);
}

/* Batches and clients are never freed: a run is short, and no address then names two objects. */
static void *new_batch(void) {
    void *batch = Heap_Alloc(Vector_Size());
    Vector_Construct(batch);
    return batch;
}

static void add_human_block(void *batch, float rate) {
    Block *block = Vector_Append(batch, sizeof(Block));
    Block_Construct(block, HUMAN);
    block->rate = rate;
    block->rate_gate = true;
}

METHOD void StrategyApp_LoadGame(StrategyApp *self, const char *name) {
    RNG_Seed(&self->sim.rng, 0);
    Save_Read(&self->sim, name);
    self->unidentified = Heap_Alloc(sizeof(RNG));
    RNG_Seed(self->unidentified, Noise_Next());
    for (u32 slot = 1; slot < PLAYERS; slot++) StrategyApp_OnMessage(self, slot);

    /* The load-time batch restates what was saved, and is no modification. */
    u32 mod_count = self->sim.mod_count;
    void *batch = new_batch();
    add_human_block(batch, self->sim.players[0].rate);
    StrategySim_ApplyTurnCommandBatch(&self->sim, batch);
    self->sim.mod_count = mod_count;

    self->loaded = true;
    Say("loaded turn %u", self->sim.turn);
}

static void play_turn(StrategyApp *self) {
    StrategySim *sim = &self->sim;
    void *batch = new_batch();
    add_human_block(batch, 0.25f);
    for (int slot = 1; slot < PLAYERS; slot++) {
        Block *block = Vector_Append(batch, sizeof(Block));
        Block_Construct(block, sim->players[slot].id);
        StrategyClient_PlanTurn(self->clients[slot], sim->turn, &sim->players[slot], block);
    }
    for (int slot = PLAYERS; slot < SLOTS; slot++) Block_LeaveUnused(Vector_Append(batch, sizeof(Block)));
    StrategySim_ApplyTurnCommandBatch(sim, batch);
    StrategySim_BeginProcessTurn(sim);
    sim->mod_count += 2;
    sim->turn++;
}

METHOD void StrategyApp_EndTurn(StrategyApp *self) {
    if (!self->loaded) Fail("no game is loaded, so no turn can end");
    autosave(self, "(Autosave EndTurn).sav");
    play_turn(self);
    autosave(self, "(Autosave).sav");
    Say("turn ended, ModCount %u", self->sim.mod_count);
}

METHOD void StrategyApp_QuitToMenu(StrategyApp *self) {
    self->loaded = false;
    Say("at the menu");
}

void StrategyApp_WriteStartingSaves(StrategyApp *self) {
    StrategySim_NewGame(&self->sim);
    Save_Write(&self->sim, "turn1-state.sav", 0);
    /* The control is a first turn that went as the one on record did, so seeds are tried until one does. */
    for (u32 seed = 0; self->sim.players[PLAYERS - 1].tech != 288; seed++) {
        RNG_Seed(&g_GlobalRNG, seed);
        StrategyApp_LoadGame(self, "turn1-state.sav");
        play_turn(self);
    }
    Save_Write(&self->sim, "ref-turn2.sav", 0);
}
