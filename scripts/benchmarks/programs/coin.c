/*
 * coin TURNS SIDE FOLDER: runs about 30 blocks for each turn, and then prints the side of a coin. Side 2 means the
 * other side than last time, which is kept by making and removing FOLDER. A real toss could fail a benchmark by chance.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

volatile unsigned sink;
const char *folder;

unsigned turn(unsigned number) {
    for (int bit = 0; bit < 4; bit++)
        if (number >> bit & 1) sink++;
    return number & 7;
}

int toss(int side) {
    if (side != 2) return side;
    return mkdir(folder, 0700) ? rmdir(folder) : 1;
}

void play(long turns, const char *side) {
    for (long number = 0; number < turns; number++) sink = turn(number);
    if (toss(*side - '0')) puts("heads");
    else puts("tails");
}

int main(int count, char **words) {
    folder = words[3];
    play(atol(words[1]), words[2]);
}
