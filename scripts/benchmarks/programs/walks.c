// walks COUNT: shows so many vectors of 20 blocks, each with padding, noise, a pointer and a vector of its own.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCKS = 20 };
typedef struct { void *first, *last, *end; } Vector;
typedef struct { uint8_t gate; uint32_t id; float place[3]; uint32_t junk; void *owner; Vector route; } Block;

void seat(int player, uint32_t seed) {}
void apply(Vector *blocks) {}

static void save(const char *name, int count) {
    FILE *file = fopen(name, "w");
    fprintf(file, "{\"count\": %d}", count);
    fclose(file);
}

int main(int argc, char **argv) {
    Block blocks[BLOCKS];
    uint32_t hops[BLOCKS + 4];
    srand(getpid());
    for (int turn = 0; turn < atoi(argv[1]); turn++) {
        for (int i = 0; i < BLOCKS + 4; i++) hops[i] = turn + i;
        for (int i = 0; i < BLOCKS; i++) {
            blocks[i] = (Block){1, i, {turn * .1f, i * .3f, 1}, rand(), main, {hops + i, hops + i + i % 5, hops + i + 4}};
            memset(&blocks[i].gate + 1, rand(), 3);
        }
        seat(turn, 69069 * turn);
        apply(&(Vector){blocks, blocks + BLOCKS, blocks + BLOCKS});
    }
    save("before.json", 0), save("after.json", BLOCKS);
}
