/* The stand-in game: the generator's methods. None calls another, so each can be missed on its own. */
#include "rng.h"

RNG g_GlobalRNG;

INLINED u32 next_word(RNG *self) {
    if (!self->left) rng_twist(self);
    self->left--;
    u32 word = self->mt[self->next_index++];
    word ^= word >> 11;
    word ^= word << 7 & 0x9D2C5680u;
    word ^= word << 15 & 0xEFC60000u;
    return word ^ word >> 18;
}

INLINED float next_fraction(RNG *self) {
    /* 24 bits fit a float exactly, so the precision of the FPU cannot matter. */
    return (float)(next_word(self) >> 8) / 16777216.0f;
}

METHOD void RNG_Seed(RNG *self, u32 seed) { rng_seed(self, seed); }

METHOD u32 RNG_NextUInt(RNG *self) { return next_word(self); }

METHOD u32 RNG_NextInt(RNG *self, u32 bound) {
    u32 mask = 0, value;
    while (mask < bound - 1) mask = mask << 1 | 1;
    do value = next_word(self) & mask;
    while (value > bound - 1);
    return value;
}

METHOD float RNG_NextFloat(RNG *self) { return next_fraction(self); }

METHOD u32 RNG_Chance(RNG *self, float probability) { return next_fraction(self) < probability; }
