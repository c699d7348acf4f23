// calls COUNT FILE [THREADS [KEYS]]: calls `draw` so often in all, and writes what one call took, in ns, to the file.
// With KEYS, the second argument of `draw` goes round that many numbers.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long calls, threads = 1, keys = 1;
unsigned step = 1;

// The no-ops leave room for the patch of every tracer.
__attribute__((noinline)) unsigned draw(unsigned n, unsigned key, unsigned *increment) {
  __asm__ volatile("nop; nop; nop; nop; nop" : : "r"(key));
  return n * 69069 + *increment;
}

static void *loop(void *_) {
  unsigned n = 1, key = 0;
  for (long i = 0; i < calls / threads; i++) n = draw(n, key = key + 1 == keys ? 0 : key + 1, &step);
  return (void *)(size_t)n;
}

int main(int argc, char **argv) {
  struct timespec began, ended;
  pthread_t others[64];
  calls = atol(argv[1]);
  if (argc > 3) threads = atol(argv[3]);
  if (argc > 4) keys = atol(argv[4]);
  clock_gettime(CLOCK_MONOTONIC, &began);
  for (int i = 1; i < threads; i++) pthread_create(others + i, NULL, loop, NULL);
  void *last = loop(NULL);
  for (int i = 1; i < threads; i++) pthread_join(others[i], NULL);
  clock_gettime(CLOCK_MONOTONIC, &ended);
  FILE *out = fopen(argv[2], "w");
  fprintf(out, "%f %zu", ((ended.tv_sec - began.tv_sec) * 1e9 + ended.tv_nsec - began.tv_nsec) / calls, (size_t)last);
  return fclose(out);
}
