/* The stand-in game: messages, waiting, and a heap full of leftovers. */
#include "base.h"

#include <stdarg.h>
#include <time.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <unistd.h>
#endif

static void print_line(FILE *stream, const char *format, va_list values) {
    fputs("stand-in: ", stream);
    vfprintf(stream, format, values);
    fputc('\n', stream);
    fflush(stream);
}

void Say(const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_line(stdout, format, values);
    va_end(values);
}

void Fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_line(stderr, format, values);
    va_end(values);
    exit(1);
}

void Pause(u32 milliseconds) {
#ifdef _WIN32
    Sleep(milliseconds);
#else
    usleep(milliseconds * 1000);
#endif
}

/* These calls look like a seed's source to anyone searching for one, and are not. */
static uint64_t clocks_and_pid(void) {
#ifdef _WIN32
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return ((uint64_t)GetCurrentProcessId() << 32) + now.dwLowDateTime + GetTickCount();
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((uint64_t)getpid() << 32) + now.tv_nsec + time(NULL);
#endif
}

u32 Noise_Next(void) {
    static uint64_t state;
    if (!state) state = clocks_and_pid();
    uint64_t mixed = state += 0x9E3779B97F4A7C15u;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9u;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBu;
    return (u32)(mixed >> 32);
}

void *Heap_Alloc(size_t size) {
    /* The slack keeps the widest window on an element, 64 words, inside noise that is ours. */
    size += 256;
    u8 *memory = malloc(size);
    if (!memory) Fail("out of memory");
    for (size_t i = 0; i < size; i++) memory[i] = (u8)Noise_Next();
    return memory;
}
