/* The stand-in game: what every file shares. It is not the real game and holds none of its code. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint8_t u8;
typedef uint32_t u32;

#ifdef __i386__
#define METHOD __attribute__((thiscall))
#else
#define METHOD
#endif

#define INLINED static inline __attribute__((always_inline))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define POINTER sizeof(void *)
#define AT(type, base, offset) (*(type *)((u8 *)(base) + (offset)))

/* Each prints one line. Fail then exits with status 1. */
void Say(const char *format, ...);
_Noreturn void Fail(const char *format, ...);

void Pause(u32 milliseconds);

/* Differs in each process, and decides nothing that is saved. */
u32 Noise_Next(void);

/* Memory that holds this process's noise, as a long-used heap does. */
void *Heap_Alloc(size_t size);
