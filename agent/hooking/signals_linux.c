/*
 * Stands in front of every signal handler on Linux.
 *
 * A handler that ran while its thread was in the recorder could neither record its calls nor wait for the lock. So
 * such a signal is sent again, blocked, and arrives as the thread leaves the recorder.
 *
 * Frida takes the signals of faults for itself, and would pass them on wrongly: it drops a fatal one that no instruction
 * repeats, as from `raise`, and ignores the mask and the flags of a handler. So here Frida is only asked whether a fault
 * is its own, and the kernel is given the program's mask and flags.
 */
#ifndef WINDOWS

enum { SIGILL = 4, SIGTRAP = 5, SIGABRT = 6, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11, SIGCONT = 18, SIGSYS = 31 };
enum { FIRST_FREE_SIGNAL = 34, LAST_SIGNAL = 64, SI_QUEUE = -1 };
enum { SIG_BLOCK = 0, SIG_UNBLOCK = 1, SIG_SETMASK = 2, SIG_DFL = 0, SIG_IGN = 1, HAS_HANDLER = 2 };
enum { MASK_SIZE = 8, DETAILS_SIZE = 128 };
enum { SA_SIGINFO = 4, SA_RESTORER = 0x4000000, SA_RESTART = 0x10000000 };
#define SA_RESETHAND 0x80000000u
#define SIG_ERR ((gsize) -1)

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
  /* The stubs that the kernel calls. Each says what the program wants, which a child of `vfork` may change for itself. */
  gsize front, default_front, ignoring_front;
  void (*fridas_handler) (int number, Details *details, guint8 *context);
  gsize (*next_signal) (int number, gsize handler);
  int (*next_sigaction) (int number, const Action *action, Action *old);
  struct { gsize handler; guint32 flags; } behind[LAST_SIGNAL + 1];
} signals;

/* These come from an instruction and cannot wait. */
static gboolean is_fault (int number) {
  return (number >= SIGILL && number <= SIGFPE) || number == SIGSEGV || number == SIGSYS;
}

/* Changes only the handler. */
static void give_kernel (int number, gsize handler) {
  KernelAction action;

  system_call (SYS_SIGACTION, number, 0, (gsize) &action, MASK_SIZE);
  action.handler = handler;
  system_call (SYS_SIGACTION, number, (gsize) &action, 0, MASK_SIZE);
}

static void send_again (int number, gsize details) {
  system_call (SYS_QUEUE_SIGNAL, system_call (SYS_GETPID, 0, 0, 0, 0), system_call (SYS_GETTID, 0, 0, 0, 0), number, details);
}

static void defer (Thread *thread, int number, gsize details, guint32 *mask_on_return) {
  guint32 all[2], half = (number - 1) / 32, bit = 1u << (number - 1) % 32;

  all[0] = all[1] = ~0u;
  system_call (SYS_SIGPROCMASK, SIG_BLOCK, (gsize) all, 0, MASK_SIZE);
  if (signals.behind[number].flags & SA_RESETHAND) give_kernel (number, signals.front);
  mask_on_return[half] |= bit;
  thread->deferred[half] |= bit;
  thread->has_deferred = TRUE;
  send_again (number, details);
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

  give_to_frida (record_of (id));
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

/* What Frida's handler gets in place of a signal's details. */
typedef struct {
  Details details;
  gboolean was_declined;
} Offer;

/* Frida takes this for the program's handler, and so calls it with every fault that is not its own. */
static void decline (int number, Offer *offer) { offer->was_declined = TRUE; }

/* Offers a fault to Frida, which also notes it for the capture. Frida's handler may itself read bad memory. */
static gboolean frida_takes (int number, Details *details, guint8 *context) {
  guint32 bad_reads[2], mask[2];
  Offer offer;

  memcpy (&offer.details, details, DETAILS_SIZE);
  offer.was_declined = FALSE;
  bad_reads[0] = 1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1);
  bad_reads[1] = 0;
  system_call (SYS_SIGPROCMASK, SIG_UNBLOCK, (gsize) bad_reads, (gsize) mask, MASK_SIZE);
  signals.fridas_handler (number, &offer.details, context);
  system_call (SYS_SIGPROCMASK, SIG_SETMASK, (gsize) mask, 0, MASK_SIZE);
  return !offer.was_declined;
}

/* For a fault that the program has a handler for. Frida is asked only if it must be, as it needs a large stack. */
static gboolean may_be_fridas (int number, Details *details, gsize pc, Thread *thread) {
  Stack handlers;

  if (details->code <= 0) return FALSE;
  if (number == SIGTRAP || IS_IN (threads.frida, pc) || (thread != NULL && thread->is_busy)) return TRUE;
  system_call (SYS_SIGALTSTACK, 0, (gsize) &handlers, 0, 0);
  return !(handlers.flags & ON_SIGNAL_STACK);
}

/* Returns whether the program's handler must run. `wish` is SIG_DFL, SIG_IGN or HAS_HANDLER. */
static gboolean on_fault (int number, Details *details, guint8 *context, gsize wish, Thread *thread) {
  gsize *pc = (gsize *) (context + CONTEXT_PC);
  gboolean was_sent = details->code <= 0;

  if (!was_sent && (number == SIGTRAP ? follow_trap (*pc - 1, pc) : recover (pc))) return FALSE;
  if (wish == SIG_IGN && was_sent) return FALSE;
  if (wish != HAS_HANDLER || may_be_fridas (number, details, *pc, thread)) {
    if ((gboolean) OUTSIDE (frida_takes, number, details, context)) return FALSE;
  }
  if (wish == HAS_HANDLER) {
    if (signals.behind[number].flags & SA_RESETHAND) give_kernel (number, signals.default_front);
    return TRUE;
  }
  /* The kernel now ends the process with this signal. */
  give_kernel (number, SIG_DFL);
  send_again (number, (gsize) details);
  return FALSE;
}

/* Chooses the handler that a front stub jumps to, which so leaves no frame of its own on the stack. */
gboolean on_signal (Cpu *c, gsize wish) {
  int number = ARGUMENT (c, 0);
  Details *details = (Details *) ARGUMENT (c, 1);
  guint8 *context = (guint8 *) ARGUMENT (c, 2);
  Thread *thread = gum_tls_key_get_value (threads.key);
  gboolean is_due = FALSE;

  if (number == SIGBUS && details->code == SI_QUEUE && details->value == signals.front) {
    block_program_signals ((guint32 *) (context + CONTEXT_MASK));
  } else if (is_fault (number)) {
    is_due = on_fault (number, details, context, wish, thread);
  } else if (thread != NULL && (thread->is_busy || thread->has_deferred)) {
    defer (thread, number, (gsize) details, (guint32 *) (context + CONTEXT_MASK));
  } else {
    is_due = TRUE;
  }
  SPARE_REGISTER (c) = is_due ? signals.behind[number].handler : (gsize) do_nothing;
  return FALSE;
}

/* Does what `sigaction` does, past Frida. The faults that hooks cause keep a front stub even while they are ignored. */
static int set_fault_action (int number, const Action *action, Action *old) {
  gboolean hooks_cause_it = number == SIGTRAP || number == SIGBUS || number == SIGSEGV;
  KernelAction before, after;

  system_call (SYS_SIGACTION, number, 0, (gsize) &before, MASK_SIZE);
  if (action != NULL) {
    after = before;
    after.handler = action->handler;
    after.flags = (action->flags & ~SA_RESETHAND & ~SA_RESTORER) | (before.flags & SA_RESTORER) | SA_SIGINFO;
    if (action->handler == SIG_DFL) after.handler = signals.default_front;
    if (action->handler == SIG_IGN && hooks_cause_it) {
      after.handler = signals.ignoring_front;
      after.flags |= SA_RESTART;
    }
    after.mask[0] = action->mask[0];
    after.mask[1] = action->mask[1];
    system_call (SYS_SIGACTION, number, (gsize) &after, 0, MASK_SIZE);
  }
  if (old != NULL) {
    old->handler = before.handler;
    if (before.handler == signals.default_front) old->handler = SIG_DFL;
    if (before.handler == signals.ignoring_front) old->handler = SIG_IGN;
    old->flags = before.flags & ~SA_SIGINFO;
    old->restorer = before.restorer;
    old->mask[0] = before.mask[0];
    old->mask[1] = before.mask[1];
  }
  return 0;
}

/* Takes the place of `sigaction`. The program reads back its own handlers. */
int set_action (int number, const Action *action, Action *old) {
  const guint32 own_flags = SA_SIGINFO | SA_RESETHAND;
  Action fronted;
  gsize handler;
  guint32 flags;
  int result;

  /* Frida's own replacement of `sigaction` comes here a second time. */
  if (number < 1 || number > LAST_SIGNAL || (action != NULL && action->handler == signals.front)) {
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
  result = is_fault (number) ? set_fault_action (number, action, old) : signals.next_sigaction (number, action, old);
  if (result == 0 && old != NULL && old->handler == signals.front) {
    old->handler = handler;
    old->flags = (old->flags & ~own_flags) | (flags & own_flags);
  }
  return result;
}

/* Takes the place of `signal`, for which Frida would keep the handler of a fault to itself. */
gsize set_handler (int number, gsize handler) {
  Action action, old;

  if (!is_fault (number) || handler == SIG_ERR) return signals.next_signal (number, handler);
  action.handler = handler;
  action.flags = SA_RESTART;
  action.mask[0] = 1 << (number - 1);
  action.mask[1] = 0;
  set_action (number, &action, &old);
  return old.handler;
}

void prepare_set_handler (void *next_signal) { signals.next_signal = next_signal; }

/* `fronts` are the stubs for each wish, in their order. */
void prepare_signals (const gsize *fronts, void *next_sigaction) {
  KernelAction current;
  Action action, declining;
  int number;

  signals.default_front = fronts[SIG_DFL];
  signals.ignoring_front = fronts[SIG_IGN];
  signals.front = fronts[HAS_HANDLER];
  signals.next_sigaction = next_sigaction;
  memset (&declining, 0, sizeof (declining));
  declining.handler = (gsize) decline;
  declining.flags = SA_SIGINFO;
  for (number = 1; number <= LAST_SIGNAL; number++) {
    if (system_call (SYS_SIGACTION, number, 0, (gsize) &current, MASK_SIZE) != 0 || current.handler <= SIG_IGN) continue;
    if (is_fault (number)) signals.fridas_handler = (void *) current.handler;
    if (signals.next_sigaction (number, is_fault (number) ? &declining : NULL, &action) == 0) set_action (number, &action, NULL);
  }
}

#endif
