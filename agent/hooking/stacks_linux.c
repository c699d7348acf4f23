/* Where a Linux thread's own stack is, and the calls that `longjmp` leaves. */
#ifndef WINDOWS

/* The kernel maps nothing this close below the first thread's stack. */
enum { STACK_ROOM = 128 << 20, ON_SIGNAL_STACK = 1 };

/* The `stack_t` of Linux. */
typedef struct {
  gsize start;
  gint flags;
  gsize size;
} Stack;

extern struct {
  gsize first_top;
  gsize (*this_thread) (void); /* `pthread_self`, which is just above the stack of every other thread. */
  gsize *pointer_guard;
} stacks;

void prepare_stacks (gsize first_top, void *this_thread, gsize *pointer_guard) {
  stacks.first_top = first_top;
  stacks.this_thread = this_thread;
  stacks.pointer_guard = pointer_guard;
}

/* The stack is the readable memory that runs down from its top. It is known so far from `stack_high` to `stack_low`. */
static gboolean is_on_own_stack (Thread *thread, gsize address) {
  gboolean is_first;
  guint8 byte;

  if (thread->stack_high == 0) {
    is_first = system_call (SYS_GETTID, 0, 0, 0, 0) == system_call (SYS_GETPID, 0, 0, 0, 0);
    thread->stack_high = is_first ? stacks.first_top : stacks.this_thread ();
    thread->stack_low = thread->stack_high & ~(gsize) PAGE_MASK;
    thread->stack_floor = thread->stack_high - MIN (thread->stack_high, STACK_ROOM);
  }
  if (address >= thread->stack_high || address < thread->stack_floor) return FALSE;
  while (address < thread->stack_low && kernel_reads (thread->stack_low - 1, 1, &byte)) thread->stack_low -= PAGE_MASK + 1;
  if (address >= thread->stack_low) return TRUE;
  /* Only the first thread's stack grows. */
  if (stacks.first_top - thread->stack_low > STACK_ROOM) thread->stack_floor = thread->stack_low;
  return FALSE;
}

/* A local array can be the stack of a coroutine or of signal handlers. The thread's own stack then ends below it. */
static void exclude_stack (Thread *thread, Stack *stack) {
  gsize start;

  if (kernel_reads ((gsize) &stack->start, WORD, &start) && is_on_own_stack (thread, start)) thread->stack_high = start;
}

gboolean enter_makecontext (Cpu *c, Thread *thread) {
  OUTSIDE (exclude_stack, thread, ARGUMENT (c, 0) + 2 * WORD, 0);
  return FALSE;
}

gboolean enter_sigaltstack (Cpu *c, Thread *thread) {
  OUTSIDE (exclude_stack, thread, ARGUMENT (c, 0), 0);
  return FALSE;
}

/* The C library scrambles the stack pointer in a `jmp_buf` with a secret of the process. */
static gsize saved_stack_pointer (gsize *buffer) {
#if defined (HAVE_ARM64)
  return buffer[13] ^ *stacks.pointer_guard;
#elif WORD == 8
  return (buffer[6] >> 17 | buffer[6] << 47) ^ *stacks.pointer_guard;
#else
  return (buffer[4] >> 9 | buffer[4] << 23) ^ *stacks.pointer_guard;
#endif
}

gboolean enter_longjmp (Cpu *c, Thread *thread) {
  gsize to = saved_stack_pointer ((gsize *) ARGUMENT (c, 0));
  Stack handlers;

  if (thread->calls == NULL) return FALSE;
  system_call (SYS_SIGALTSTACK, 0, (gsize) &handlers, 0, 0);
  if ((handlers.flags & ON_SIGNAL_STACK) && to - handlers.start >= handlers.size) {
    abandon_between (thread, handlers.start, handlers.start + handlers.size);
  }
  OUTSIDE (abandon_for_jump, thread, STACK_POINTER (c), to);
  return FALSE;
}

#endif
