// busy HOOKS THREADS CALLS BYTES: calls so many functions in turn, and prints a number that differs in each process.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define ALL(X) TEN(X, 10) TEN(X, 11) TEN(X, 12) TEN(X, 13) TEN(X, 14) TEN(X, 15) TEN(X, 16) TEN(X, 17) TEN(X, 18) TEN(X, 19)
#define DEFINE(n) unsigned f##n(unsigned x) { return x * 2654435761u + n; }
#define LIST(n) f##n,
ALL(DEFINE)
static unsigned (*all[])(unsigned) = {ALL(LIST)};
static int hooks, calls;

static void *work(void *unused) {
    for (int i = 0; i < calls; i++) all[i % hooks](i);
    return NULL;
}

int main(int argc, char **argv) {
    int count = atoi(argv[2]), size = atoi(argv[4]);
    pthread_t threads[count];
    hooks = atoi(argv[1]), calls = atoi(argv[3]) / count;
    for (int i = 0; i < count; i++) pthread_create(threads + i, NULL, work, NULL);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    srand(getpid());
    printf("%010d", rand());
    return fwrite(calloc(size, 1), 1, size, stdout) == 0;
}
