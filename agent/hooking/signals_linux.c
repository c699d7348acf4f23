/*
 * Stands in front of every signal handler on Linux.
 *
 * A handler that ran while its thread was in the recorder could neither record its calls nor wait for the lock. So
 * such a signal is sent again, blocked, and arrives as the thread leaves the recorder.
 */
#ifndef WINDOWS

enum { SIGILL = 4, SIGTRAP = 5, SIGABRT = 6, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11, SIGCONT = 18, SIGSYS = 31 };
enum { FIRST_FREE_SIGNAL = 34, LAST_SIGNAL = 64, SI_QUEUE = -1 };
enum { SIG_BLOCK = 0, SIG_SETMASK = 2, SIG_IGN = 1, SA_SIGINFO = 4, MASK_SIZE = 8 };
#define SA_RESETHAND 0x80000000u

/* The `struct sigaction` of the C library, and that of the kernel. */
typedef struct {
  gsize handler;
  guint32 mask[32];
  guint32 flags;
  gsize restorer;
} Action;

typedef struct {
  gsize handler, flags, restorer;
  guint32 mask[2];
} KernelAction;

/* The `siginfo_t` of a signal that a process has queued. */
typedef struct {
  gint number, error, code;
  gsize sender[8 / WORD], value, rest[128 / WORD];
} Details;

extern struct {
  gsize front; /* The stub that the kernel calls. */
  int (*next_sigaction) (int number, const Action *action, Action *old);
  struct { gsize handler; guint32 flags; } behind[LAST_SIGNAL + 1];
} signals;

/* These come from an instruction and cannot wait. Frida has their handlers, and calls the program's. */
static gboolean is_fault (int number) {
  return (number >= SIGILL && number <= SIGFPE) || number == SIGSEGV || number == SIGSYS;
}

/* Changes only the handler, and returns the one that was there. */
static gsize put_in_front (int number) {
  KernelAction action;
  gsize before;

  system_call (SYS_SIGACTION, number, 0, (gsize) &action, MASK_SIZE);
  before = action.handler;
  action.handler = signals.front;
  system_call (SYS_SIGACTION, number, (gsize) &action, 0, MASK_SIZE);
  return before;
}

static void defer (Thread *thread, int number, gsize details, guint32 *mask_on_return) {
  guint32 all[2], half = (number - 1) / 32, bit = 1u << (number - 1) % 32;

  all[0] = all[1] = ~0u;
  system_call (SYS_SIGPROCMASK, SIG_BLOCK, (gsize) all, 0, MASK_SIZE);
  if (signals.behind[number].flags & SA_RESETHAND) put_in_front (number);
  mask_on_return[half] |= bit;
  thread->deferred[half] |= bit;
  thread->has_deferred = TRUE;
  system_call (SYS_QUEUE_SIGNAL, system_call (SYS_GETPID, 0, 0, 0, 0), system_call (SYS_GETTID, 0, 0, 0, 0), number, details);
}

static void release_signals (Thread *thread) {
  guint32 all[2], mask[2];

  all[0] = all[1] = ~0u;
  system_call (SYS_SIGPROCMASK, SIG_BLOCK, (gsize) all, (gsize) mask, MASK_SIZE);
  mask[0] &= ~thread->deferred[0];
  mask[1] &= ~thread->deferred[1];
  thread->has_deferred = thread->deferred[0] = thread->deferred[1] = 0;
  system_call (SYS_SIGPROCMASK, SIG_SETMASK, (gsize) mask, 0, MASK_SIZE);
}

/*
 * The kernel gives a process's signal to any thread that does not block it, and so would run the program's handlers in
 * Frida's threads. Only a thread itself can block signals, so this asks it to, with a signal that has a mark.
 */
void deafen_thread (int id) {
  Details details;

  memset (&details, 0, sizeof (details));
  details.code = SI_QUEUE;
  details.value = signals.front;
  system_call (SYS_QUEUE_SIGNAL, system_call (SYS_GETPID, 0, 0, 0, 0), id, SIGBUS, (gsize) &details);
}

/* The C library needs its own signals in every thread, and Frida stops and continues threads. */
static void block_program_signals (guint32 *mask) {
  int number;

  for (number = 1; number <= LAST_SIGNAL; number++) {
    gboolean is_needed = is_fault (number) || number == SIGCONT || (number > SIGSYS && number < FIRST_FREE_SIGNAL);

    if (!is_needed) mask[(number - 1) / 32] |= 1u << (number - 1) % 32;
  }
}

static void do_nothing (void) {}

/* Chooses the handler that the front stub jumps to, which so leaves no frame of its own on the stack. */
gboolean on_signal (Cpu *c) {
  int number = ARGUMENT (c, 0);
  Details *details = (Details *) ARGUMENT (c, 1);
  guint8 *context = (guint8 *) ARGUMENT (c, 2);
  gsize *pc = (gsize *) (context + CONTEXT_PC);
  Thread *thread = gum_tls_key_get_value (threads.key);
  gboolean is_done;

  if (number == SIGBUS && details->code == SI_QUEUE && details->value == signals.front) {
    block_program_signals ((guint32 *) (context + CONTEXT_MASK));
    is_done = TRUE;
  } else if (is_fault (number)) {
    is_done = number == SIGTRAP ? follow_trap (*pc - 1, pc) : recover (pc);
  } else {
    is_done = thread != NULL && (thread->is_busy || thread->has_deferred);
    if (is_done) defer (thread, number, (gsize) details, (guint32 *) (context + CONTEXT_MASK));
  }
  SPARE_REGISTER (c) = is_done ? (gsize) do_nothing : signals.behind[number].handler;
  return FALSE;
}

/* Takes the place of `sigaction`. The program reads back its own handlers. */
int set_action (int number, const Action *action, Action *old) {
  Action fronted;
  gsize handler;
  guint32 flags;
  int result;

  /* Frida's own replacement of `sigaction` comes here a second time. */
  if (number < 1 || number > LAST_SIGNAL || is_fault (number) || (action != NULL && action->handler == signals.front)) {
    return signals.next_sigaction (number, action, old);
  }
  handler = signals.behind[number].handler;
  flags = signals.behind[number].flags;
  if (action != NULL && action->handler > SIG_IGN) {
    signals.behind[number].handler = action->handler;
    signals.behind[number].flags = action->flags;
    fronted = *action;
    fronted.handler = signals.front;
    fronted.flags |= SA_SIGINFO;
    action = &fronted;
  }
  result = signals.next_sigaction (number, action, old);
  if (result == 0 && old != NULL && old->handler == signals.front) {
    old->handler = handler;
    old->flags = (old->flags & ~SA_SIGINFO) | (flags & SA_SIGINFO);
  }
  return result;
}

void prepare_signals (gsize front, void *next_sigaction) {
  KernelAction current;
  Action action;
  int number;

  signals.front = front;
  signals.next_sigaction = next_sigaction;
  for (number = 1; number <= LAST_SIGNAL; number++) {
    if (system_call (SYS_SIGACTION, number, 0, (gsize) &current, MASK_SIZE) != 0 || current.handler <= SIG_IGN) continue;
    if (number == SIGTRAP || number == SIGBUS || number == SIGSEGV) {
      signals.behind[number].handler = current.handler;
      put_in_front (number);
    } else if (!is_fault (number) && signals.next_sigaction (number, NULL, &action) == 0) {
      set_action (number, &action, NULL);
    }
  }
}

#endif
