// Leaves hooked functions by every route but a C++ exception, and calls them from coroutines and signal handlers.
// `draw` is called with 1 while a `region` is open in its thread, and otherwise with 0.
#include <errno.h>
#include <setjmp.h>
#include <stdio.h>

#ifdef _WIN32
#include <windows.h>
#define EXPORT __declspec(dllexport) __attribute__((noinline))
#else
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#define EXPORT __attribute__((noinline))
#endif

static jmp_buf buffer;
static volatile int ticks;

EXPORT int draw(int inside) { return inside; }
EXPORT int region(void (*leave)(void)) { return draw(1), leave(), 7; }
EXPORT int think(int id, void (*yield)(int)) { return yield(id), 100 + id; }
EXPORT int peek(int *pointer) { return 0; }
EXPORT int tick(int number) { return number; }
EXPORT int work(int number) { return number; }

static void stay(void) {}
static void jump(void) { longjmp(buffer, 1); }

// Calls `draw` from further down the stack than the region was, without touching the region's frame.
static void draw_deep(void) {
  volatile char room[3000];
  room[0] = draw(0);
}

static void region_deep(void (*leave)(void)) {
  volatile char room[600];
  room[0] = region(leave);
}

#ifdef _WIN32
static void *fibers[2], *first_fiber;
static void yield(int id) { SwitchToFiber(first_fiber); }
static void CALLBACK coroutine(void *id) {
  printf("%d ", think((INT_PTR)id, yield));
  SwitchToFiber(first_fiber);
}

static void run_coroutines(void) {
  first_fiber = ConvertThreadToFiber(0);
  for (INT_PTR id = 0; id != 2; id++) fibers[id] = CreateFiber(0, coroutine, (void *)id);
  for (int turn = 0; turn != 4; turn++) SwitchToFiber(fibers[turn % 2]);
}

static void peek_at_page_that_goes(void) {
  int *page = VirtualAlloc(0, 4096, MEM_COMMIT, PAGE_READWRITE);
  *page = 5;
  peek(page);
  VirtualFree(page, 0, MEM_RELEASE);
  SetLastError(33);
  peek(page), peek(page);
  printf("%lu ", GetLastError());
}
#else
static ucontext_t contexts[2], scheduler;
static void yield(int id) { swapcontext(&contexts[id], &scheduler); }
static void coroutine(int id) { printf("%d ", think(id, yield)); }
static void *resume(void *id) { return swapcontext(&scheduler, &contexts[(long)id]), NULL; }

// The stacks are local arrays, and the second coroutine ends in another thread.
static void run_coroutines(void) {
  char stacks[2][65536];
  pthread_t thread;
  for (long id = 0; id != 2; id++) {
    getcontext(&contexts[id]);
    contexts[id].uc_stack = (stack_t){.ss_sp = stacks[id], .ss_size = sizeof stacks[id]};
    contexts[id].uc_link = &scheduler;
    makecontext(&contexts[id], (void (*)(void))coroutine, 1, (int)id);
    resume((void *)id);
    draw(0);
  }
  resume(0);
  pthread_create(&thread, 0, resume, (void *)1);
  pthread_join(thread, 0);
}

static void peek_at_page_that_goes(void) {
  int *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigset_t all, before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  *page = 5;
  peek(page);
  munmap(page, 4096);
  errno = 33;
  peek(page), peek(page);
  printf("%d ", errno);
  sigprocmask(SIG_SETMASK, &before, 0);
}

static void jump_unseen(void) { setcontext(&scheduler); }
static void end_thread(void) { pthread_exit(0); }
static void *run_region(void *_) { return region(end_thread), NULL; }
static void on_alarm(int number) { tick(ticks++); }

static void run_linux_routes(void) {
  struct itimerval often = {{0, 500}, {0, 500}}, never = {0};
  struct sigaction action = {.sa_handler = on_alarm}, found;
  pthread_t thread;
  pthread_create(&thread, 0, run_region, 0);
  pthread_join(thread, 0);
  sigaction(SIGALRM, &action, 0);
  sigaction(SIGALRM, 0, &found);
  if (found.sa_handler != on_alarm || (found.sa_flags & SA_SIGINFO)) printf("another handler ");
  setitimer(ITIMER_REAL, &often, 0);
  while (ticks < 100) work(1);
  setitimer(ITIMER_REAL, &never, 0);
}
#endif

int main(void) {
  region(stay);
  draw(0);
  if (!setjmp(buffer)) region_deep(jump);
  draw_deep();
#ifndef _WIN32
  static volatile int has_left;
  getcontext(&scheduler);
  if (!has_left++) region_deep(jump_unseen);
  draw(0);
  run_linux_routes();
#endif
  run_coroutines();
  peek_at_page_that_goes();
  printf("%d", ticks);
}
