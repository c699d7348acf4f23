/* Runs short blocks, with a call for about every fifteen, and prints how many nanoseconds that took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

volatile unsigned sink;

#define STEP(bit) __asm__ volatile(""); if (number >> (bit) & 1) { sink = number; } else { __asm__ volatile("nop"); sink = 0; }

__attribute__((noinline)) unsigned turn(unsigned number) {
    STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) STEP(8) STEP(9)
    return number & 7;
}

__attribute__((noinline)) void finish(unsigned setting) { sink = setting; }

__attribute__((noinline)) void work(long turns, unsigned setting) {
    for (long number = 0; number < turns; number++) sink = turn(number & 0xffff);
    finish(setting);
    sink = 0;
}

int main(int count, char **words) {
    struct timespec began, ended;

    clock_gettime(CLOCK_MONOTONIC, &began);
    work(atol(words[1]), atoi(words[2]));
    clock_gettime(CLOCK_MONOTONIC, &ended);
    printf("%.0f\n", (ended.tv_sec - began.tv_sec) * 1e9 + (ended.tv_nsec - began.tv_nsec));
}
