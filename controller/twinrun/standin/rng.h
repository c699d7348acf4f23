/* The stand-in game: MT19937. */
#pragma once

#include "base.h"

enum { RNG_WORDS = 624 };

typedef struct {
    u32 unused;
    u32 mt[RNG_WORDS];
    u32 left;
    u32 next_index;
} RNG;

_Static_assert(offsetof(RNG, mt) == 4, "the state's offset is on record");

extern RNG g_GlobalRNG;

METHOD void RNG_Seed(RNG *self, u32 seed);
METHOD u32 RNG_NextUInt(RNG *self);
METHOD u32 RNG_NextInt(RNG *self, u32 bound); /* 0 to bound - 1 */
METHOD float RNG_NextFloat(RNG *self);
METHOD u32 RNG_Chance(RNG *self, float probability);

INLINED void rng_twist(RNG *self) {
    for (u32 i = 0; i < RNG_WORDS; i++) {
        u32 joined = (self->mt[i] & 0x80000000u) | (self->mt[(i + 1) % RNG_WORDS] & 0x7FFFFFFFu);
        self->mt[i] = self->mt[(i + 397) % RNG_WORDS] ^ joined >> 1 ^ (joined & 1 ? 0x9908B0DFu : 0);
    }
    self->left = RNG_WORDS;
    self->next_index = 0;
}

INLINED void rng_seed(RNG *self, u32 seed) {
    self->mt[0] = seed;
    for (u32 i = 1; i < RNG_WORDS; i++)
        self->mt[i] = 0x6C078965u * (self->mt[i - 1] ^ self->mt[i - 1] >> 30) + i;
    rng_twist(self);
}
