/* A scripted lap with a fixed physics step, which should not depend on the frame rate.
 * Usage: lap FPS shared|own. With `shared`, the sparks of each frame draw on the simulation's generator. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HOOKABLE __attribute__((noinline, visibility("default")))

enum { STEPS_A_SECOND = 120, STEPS = 600, SPARKS_FROM = 240 };

typedef struct { uint32_t state, draws; } Random;
typedef struct { float x, y, vx, vy; } Car;

Random simulation_random, effects_random;

HOOKABLE void random_seed(Random *self, uint32_t seed) { *self = (Random){seed, 0}; }

HOOKABLE uint32_t random_next(Random *self) {
    self->draws++;
    return self->state = self->state * 1664525u + 1013904223u;
}

HOOKABLE void physics_step(Car *car) {
    float bump = (float)(random_next(&simulation_random) >> 8) / 16777216.0f - 0.5f;
    car->vx += (bump - 0.5f * car->x) / STEPS_A_SECOND;
    car->vy -= 0.5f * car->y / STEPS_A_SECOND;
    car->x += car->vx / STEPS_A_SECOND;
    car->y += car->vy / STEPS_A_SECOND;
}

HOOKABLE uint32_t draw_sparks(Random *random) { return random_next(random) % 16; }

int main(int argc, char **argv) {
    int fps = argc == 3 ? atoi(argv[1]) : 0;
    if (fps <= 0) return fputs("usage: lap FPS shared|own\n", stderr), 2;
    Random *for_sparks = strcmp(argv[2], "shared") ? &effects_random : &simulation_random;
    random_seed(&simulation_random, 1);
    random_seed(&effects_random, 2);

    Car car = {100, 0, 0, 70};
    volatile uint32_t sparks = 0;
    for (int frame = 1, step = 0; step < STEPS; frame++) {
        for (; step < STEPS && (step + 1) * fps <= frame * STEPS_A_SECOND; step++) physics_step(&car);
        if (step >= SPARKS_FROM) sparks += draw_sparks(for_sparks);
    }
    printf("finished at %.9g, %.9g\n", car.x, car.y);
}
