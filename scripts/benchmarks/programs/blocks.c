/*
 * Runs short blocks, with a call for about every thirteen. It prints how many nanoseconds that took, first by its
 * thread's processor time and then by the clock.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

volatile unsigned sink;

#define STEP(bit) __asm__ volatile(""); if (number >> (bit) & 1) { sink = number; } else { __asm__ volatile("nop"); sink = 0; }

__attribute__((noinline)) void finish(unsigned setting) { sink = setting; }

__attribute__((noinline)) unsigned turn(unsigned number) {
    STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) STEP(8) STEP(9)
    return number & 7;
}

__attribute__((noinline)) void work(long turns, unsigned setting) {
    for (long number = 0; number < turns; number++) sink = turn(number & 0xffff);
    finish(setting);
    sink = 0;
}

static double nanoseconds(clockid_t clock) {
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int count, char **words) {
    double working = nanoseconds(CLOCK_THREAD_CPUTIME_ID), passed = nanoseconds(CLOCK_MONOTONIC);

    work(atol(words[1]), atoi(words[2]));
    printf("%.0f %.0f\n", nanoseconds(CLOCK_THREAD_CPUTIME_ID) - working, nanoseconds(CLOCK_MONOTONIC) - passed);
}
