// draws COUNT: about so many hooked draws on four MT19937s, a third of them nested, in regions of ten.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { uint32_t mt[624]; int index; } Twister;
static Twister all[4];

void seed(Twister *g, uint32_t value) {
    g->mt[0] = value, g->index = 624;
    for (int i = 1; i < 624; i++) g->mt[i] = 1812433253u * (g->mt[i - 1] ^ g->mt[i - 1] >> 30) + i;
}

uint32_t next(Twister *g) {
    for (int i = 0; g->index == 624 && i < 624; i++) {
        uint32_t y = (g->mt[i] & 0x80000000u) | (g->mt[(i + 1) % 624] & 0x7fffffffu);
        g->mt[i] = g->mt[(i + 397) % 624] ^ y >> 1 ^ (y & 1 ? 0x9908b0dfu : 0);
    }
    g->index = g->index % 624 + 1;
    return g->mt[g->index - 1];
}

uint32_t below(Twister *g, uint32_t bound) { return next(g) % bound; }

void turn(Twister *g) {
    for (int i = 0; i < 7; i++) i % 2 ? below(g, 2 + rand() % 20) : next(all + rand() % 4);
}

int main(int argc, char **argv) {
    for (int i = 0; i < 4; i++) seed(all + i, i + 1);
    for (int i = 0; i < atoi(argv[1]) / 10; i++) turn(all + i % 4);
    puts("done");
}
