"""Programs whose runs part at a known place."""

SPEED = """
    #define FUNCTION __attribute__((noinline, used))
    volatile int sink, speed;
    FUNCTION int by_size(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
    FUNCTION void idle(int monster) { sink = monster; }
    FUNCTION void move(int monster, int distance) { if (distance > 50) idle(monster); }
    FUNCTION void turn(int number) {
        int sizes[] = {3, 1, 2};
        qsort(sizes, 3, sizeof(int), by_size);
        move(sizes[0], number < 5 ? number : number * speed);
    }
    int main(int count, char **words) {
        speed = atoi(words[1]);
        for (volatile int number = 0; number < 8; number++) turn(number);
        puts("done");
    }"""
"""Its argument is a speed, which first reaches `move` in turn 5. With 8 or 9, a branch first differs in turn 6."""

PICK = """
    #include <sys/random.h>
    #define FUNCTION __attribute__((noinline, used))
    volatile int sink;
    FUNCTION void idle(int frame) { sink += frame; }
    FUNCTION void frames(void) {
        for (int frame = 0; frame < 3; frame++) {
            unsigned char waits;
            getrandom(&waits, 1, 0);
            for (volatile int wait = 0; wait < waits % 64; wait++) idle(frame);
            idle(-1);
        }
    }
    void *table[64];
    FUNCTION void remember(void *thing) {
        unsigned slot = (uintptr_t)thing * 0x9e3779b97f4a7c15ull >> 58;
        while (table[slot]) slot = (slot + 1) % 64;
        table[slot] = thing;
    }
    FUNCTION int comes_first(void *a, void *b) { return ((uintptr_t)a & 0xff000) < ((uintptr_t)b & 0xff000); }
    int main(void) {
        char local;
        frames();
        for (int count = 0; count < 12; count++) remember(malloc(24 + 40 * count * count));
        int pick = comes_first(malloc(1), &local);
        frames();
        puts(pick ? "heap" : "stack");
    }"""
"""Its pick depends on the order of two addresses. A frame loop and a table keyed by pointers differ harmlessly."""
