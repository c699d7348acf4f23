/* A game of some draws. Given a seed it is its own engine, which also writes a trace and works for a while. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifndef DRAWS
#define DRAWS 200
#endif
#ifndef WORK
#define WORK (CLOCKS_PER_SEC / 10)
#endif

static unsigned state;

__attribute__((noinline)) void seed(unsigned value) { state = value; }

__attribute__((noinline)) unsigned draw(unsigned bound) {
    state = state * 1664525u + 1013904223u;
    return (state >> 8) % bound;
}

int main(int count, char **arguments) {
    int is_engine = count > 1;
    unsigned first;
    if (is_engine) first = strtoul(arguments[1], NULL, 16);
    else if (getentropy(&first, sizeof first)) return 1;
    seed(first);

    FILE *out = fopen("out.json", "w"), *trace = is_engine ? fopen("trace.jsonl", "w") : NULL;
    for (unsigned bound = 1; bound <= DRAWS; bound++) {
        unsigned value = draw(bound);
        fprintf(out, "%c%u", bound == 1 ? '[' : ',', value);
        if (trace) fprintf(trace, "{\"hook\": \"draw\", \"bound\": %u, \"value\": %u}\n", bound, value);
    }
    fputs("]\n", out);
    while (is_engine && clock() < WORK) continue;
}
