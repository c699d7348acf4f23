/* The stand-in game: filling and walking a block. Bytes that no field covers keep the heap's noise. */
#include "commands.h"

static size_t element_size(int list) {
    switch (list) {
    case DESIGNS: return DESIGN_NAME + 2 * String_Size();
    case BUILDS: return 16;
    case SYSTEM_RATES: return 32;
    case FLEET_MOVES: return MOVE_ROUTE + Vector_Size();
    case LIST_10: return LIST_10_ITEMS + Vector_Size();
    case FLEET_TASKS: return 12;
    case POPULATION: return POPULATION_BODY + Vector_Size();
    default: return 4;
    }
}

static bool is_linked(int list) { return list == FLEET_TASKS; }

void Block_Construct(Block *block, u32 player) {
    memset(block, 0, sizeof *block);
    block->player = player;
    for (int list = 1; list <= LISTS; list++)
        (is_linked(list) ? List_Construct : Vector_Construct)(block->lists[list - 1]);
}

void Block_LeaveUnused(Block *block) {
    block->player = 0;
    block->rate_gate = block->target_gate = block->boost_gate = false;
    block->group4_gate = block->group5_gate = false;
}

u8 *Block_Next(const Block *block, int list, u8 *element) {
    const void *container = block->lists[list - 1];
    if (is_linked(list)) {
        Node *head = List_Head(container);
        Node *node = (element ? (Node *)(element - sizeof(Node)) : head)->next;
        return node == head ? NULL : node->value;
    }
    u8 *next = element ? element + element_size(list) : Vector_First(container);
    return next == Vector_Last(container) ? NULL : next;
}

static u8 *append(Block *block, int list, const u32 *words, size_t count) {
    u8 *element = (is_linked(list) ? List_Append : Vector_Append)(block->lists[list - 1], element_size(list));
    return memcpy(element, words, 4 * count);
}

static void construct_words(void *vector, const u32 *words, size_t count) {
    Vector_Construct(vector);
    for (size_t i = 0; i < count; i++) *(u32 *)Vector_Append(vector, 4) = words[i];
}

void Block_AddDesign(Block *block, u32 design, const char *name, const char *hull) {
    u32 words[DESIGN_NAME / 4] = {design, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13};
    u8 *element = append(block, DESIGNS, words, COUNT(words));
    String_Construct(element + DESIGN_NAME, name);
    String_Construct(element + DESIGN_NAME + String_Size(), hull);
}

void Block_AddBuild(Block *block, u32 system, u32 design, u32 ships, u32 order) {
    append(block, BUILDS, (u32[]){order, ships, design, system}, 4);
}

void Block_AddSystemRates(Block *block, u32 system, const float rates[7]) {
    memcpy(append(block, SYSTEM_RATES, &system, 1) + 4, rates, 7 * sizeof *rates);
}

void Block_AddFleetMove(Block *block, u32 fleet, const u32 *route, size_t hops) {
    construct_words(append(block, FLEET_MOVES, &fleet, 1) + MOVE_ROUTE, route, hops);
}

void Block_AddList10(Block *block, u32 first, u32 second, const u32 *items, size_t count) {
    construct_words(append(block, LIST_10, (u32[]){first, second}, 2) + LIST_10_ITEMS, items, count);
}

void Block_AddFleetTask(Block *block, u32 fleet, u32 task, bool flag) {
    append(block, FLEET_TASKS, (u32[]){fleet, task}, 2)[8] = flag;
}

enum { ARENA_WORDS = 1 << 20 };

void (*const Population_vtable[])(void *) = {Vector_Construct};

void Block_AddPopulation(Block *block, u32 system, u32 people) {
    u8 *element = append(block, POPULATION, &system, 1);
    AT(const void *, element, POINTER) = Population_vtable;
    /* The sixth word points into the heap, at a place that varies even where the heap itself does
       not move. On 64 bits it is the pointer's low half. */
    u32 *arena = malloc(ARENA_WORDS * sizeof *arena);
    u32 body[6] = {people, 1, 2, 3, 4, (u32)(uintptr_t)(arena + Noise_Next() % ARENA_WORDS)};
    Vector_Construct(element + POPULATION_BODY);
    memcpy(Vector_Append(element + POPULATION_BODY, sizeof body), body, sizeof body);
}
