/*
 * Follows each hooked call from its entry to its end. Every stub of a hook calls `on_enter`, and every detour
 * `on_return`. The files for Linux and Windows report the other ways in which a call can end.
 */

/* A call whose end must be seen. */
struct Call {
  Call *earlier;
  gsize sp; /* The stack pointer with which the function started. */
  gsize caller;
  Detour *detour; /* A tail call shares that of the call which made it. */
  Gate *gate;
  Thread *owner; /* A coroutine may go on in another thread. */
  gboolean is_inherited; /* A forked child has its parent's open calls, whose ends are the parent's to record. */
  gboolean is_late; /* Whether it was left some time before that was noticed. */
  guint64 saved[SAVED_WORDS];
};

/* Addresses this close are taken to be on one stack, even if its bounds are unknown. */
enum { SAME_STACK = 4096, MOST_POPPED = 256 };

/* Whether an address is on the stack that the system gave the thread. Call it under OUTSIDE. */
static gboolean is_on_own_stack (Thread *thread, gsize address);

static gboolean is_same_stack (Thread *thread, gsize low, gsize high) {
  gboolean is_own = is_on_own_stack (thread, high);

  return is_own ? is_on_own_stack (thread, low) : high - low < SAME_STACK;
}

#define KEEP_SPARE(call) (call->earlier = call->owner->spare, call->owner->spare = call)

/* Records the end of the call at `link` and takes it off its list, whatever else has been recorded under this lock. */
static void end_call (Cpu *c, Thread *thread, Call **link) {
  Call *call = *link;

  *link = call->earlier;
  call->gate->leave (c, thread, call);
  call->is_late = FALSE;
  KEEP_SPARE (call);
  /* A row may be published only after a barrier, which taking the lock gives just once. */
  g_atomic_int_add (&shared.lock, 0);
}

/* Ends, as left, the thread's calls from `low` to `high` on the stack. */
static void abandon_between (Thread *thread, gsize low, gsize high) {
  Call **link = &thread->calls;

  while (*link != NULL) {
    if ((*link)->sp >= low && (*link)->sp <= high) end_call (NULL, thread, link);
    else link = &(*link)->earlier;
  }
}

/* Ends, as left, the calls that a jump from the stack pointer `from` to the stack pointer `to` passes over. */
static void abandon_for_jump (Thread *thread, gsize from, gsize to) {
  Call **link = &thread->calls;

  while (*link != NULL) {
    gsize sp = (*link)->sp;
    gboolean is_passed = sp <= to && (is_on_own_stack (thread, to) ? is_on_own_stack (thread, sp) : sp >= from);

    if (is_passed && (is_on_own_stack (thread, to) || to - from < SAME_STACK)) end_call (NULL, thread, link);
    else link = &(*link)->earlier;
  }
}

#ifdef WINDOWS
/* No signal can overwrite a return address on Windows, so one that has changed belongs to a call that is over. */
# define IS_OVERWRITTEN(call) \
  ((call)->sp - thread_block ()[2] < thread_block ()[1] - thread_block ()[2] && \
   DETOUR_AT (*(gsize *) (call)->sp) != (call)->detour)
#else
# define IS_OVERWRITTEN(call) FALSE
#endif

/* Only the low half is compared, since arm64 may have signed the address. */
#define RETURNS_THROUGH(address, call) ((guint32) (address) == (guint32) ((gsize) (call)->detour + detours.back))

/* Null outside the functions that Frida has intercepted. Its result starts with the address of the innermost one. */
gsize *gum_interceptor_get_current_invocation (void);

/* A listener of the user's script puts Frida's own code in place of a return address, though the call goes on. */
static gboolean may_be_listeners (gsize return_address) {
  if (IS_IN (threads.program, return_address) || IS_DETOUR (return_address)) return FALSE;
  return gum_interceptor_get_current_invocation () != NULL;
}

/* Ends the calls that were left by a route which nothing reported: the stack has since shrunk past them. */
static void abandon_stale (Thread *thread, gsize sp, gsize return_address) {
  Call **link = &thread->calls, *call;

  while ((call = *link) != NULL) {
    if (call->sp == sp) call->is_late = !RETURNS_THROUGH (return_address, call) && !may_be_listeners (return_address);
    else if (call->sp < sp) call->is_late = is_same_stack (thread, call->sp, sp);
    else call->is_late = IS_OVERWRITTEN (call) && !may_be_listeners (*(gsize *) call->sp);
    if (call->is_late) end_call (NULL, thread, link);
    else link = &call->earlier;
  }
}

static Call *new_call (Thread *thread) {
  Call *call = g_malloc0 (sizeof (Call));

  call->owner = thread;
  if (!thread->is_listed) {
    thread->is_listed = TRUE;
    thread->next = threads.listed;
    threads.listed = thread;
  }
  return call;
}

/* Frida's Interceptor knows when a thread is doing Frida's work. It has a listener on this empty function. */
extern void question (void);

void on_question (void) { ((Thread *) gum_tls_key_get_value (threads.key))->was_heard = TRUE; }

static gsize is_at_fridas_work (Thread *thread, Gate *gate) {
  gsize *intercepted = gum_interceptor_get_current_invocation ();

  /* Where Frida has replaced a function, such as `signal`, its replacement enters that function a second time. */
  if (intercepted != NULL && *intercepted == gate->place) return TRUE;
  thread->was_heard = FALSE;
  question ();
  return !thread->was_heard;
}

#if STACK_SHIFT != 0
/* Copies the arguments to where the function will look for them, and returns the stack pointer that it will have. */
static gsize shift_stack (gsize sp) {
  gsize top = thread_block ()[1], at;

  for (at = sp + WORD; at != sp + STACK_SHIFT && at != top; at += WORD) *(gsize *) (at - STACK_SHIFT) = *(gsize *) at;
  return sp - STACK_SHIFT;
}
#endif

/* Whether a call is not the program's own. Otherwise the thread is now busy. */
static gboolean is_passed_over (Gate *gate, gsize caller) {
  gboolean may_be_fridas = gate->is_used_by_frida && !IS_IN (threads.program, caller);
  Thread *thread;

  if (may_be_fridas && IS_IN (threads.frida, caller)) return TRUE;
  FIND_THREAD (thread);
  if (thread->is_busy) return TRUE;
  thread->is_busy = TRUE;
  if (!may_be_fridas || !OUTSIDE (is_at_fridas_work, thread, gate, 0)) return FALSE;
  LEAVE_RECORDER (thread);
  return TRUE;
}

/*
 * Returns whether the stub must go on through the detour that now stands in for the return address.
 * TinyCC makes every test and every local cost, so this is laid out for a gate's usual caller.
 */
gboolean on_enter (Cpu *c, Gate *gate) {
  Thread *thread = gum_tls_key_get_value (threads.key);
  gsize caller = RETURN_ADDRESS (c);
  Detour *detour = gate->usual;
  gboolean is_diverted = TRUE;
  Call *call;

  if (detour->caller == caller && thread && !thread->is_busy) {
    thread->is_busy = TRUE;
  } else {
    /* After a tail call, the function returns through the detour of the one that made it. */
    detour = IS_DETOUR (caller) ? DETOUR_AT (caller) : NULL;
    if (detour) caller = detour->caller, is_diverted = FALSE;
    if (is_passed_over (gate, caller)) return FALSE;
    if (!thread) thread = gum_tls_key_get_value (threads.key);
  }
  LOCK (thread);
  if ((call = thread->calls) && (call->sp <= STACK_POINTER (c) || IS_OVERWRITTEN (call))) {
    if (is_diverted || call->sp != STACK_POINTER (c)) OUTSIDE (abandon_stale, thread, STACK_POINTER (c), RETURN_ADDRESS (c));
  }
  if (!(call = thread->spare)) call = (Call *) OUTSIDE (new_call, thread, 0, 0);
  thread->spare = call->earlier;
  call->caller = caller;
  call->gate = gate;
  call->is_inherited = FALSE;
  if (gate->enter (c, thread, call) && (detour || (detour = find_detour (gate, caller)))) {
    if (is_diverted) {
#if STACK_SHIFT != 0
      STACK_POINTER (c) = shift_stack (STACK_POINTER (c));
#endif
      RETURN_ADDRESS (c) = (gsize) detour + DETOUR_CODE;
    }
    call->sp = STACK_POINTER (c);
    call->detour = detour;
    call->earlier = thread->calls;
    thread->calls = call;
  } else {
    is_diverted = FALSE;
    KEEP_SPARE (call);
  }
  UNLOCK (thread);
  LEAVE_RECORDER (thread);
  return is_diverted;
}

/* Returns the call of this thread that returns with the stack pointer `sp`, after it has popped its arguments. */
static Call *returning_call (Thread *thread, Detour *detour, gsize sp) {
  Call *call, *nearest = NULL;

  for (call = thread->calls; call != NULL; call = call->earlier) {
    if (call->detour != detour || sp - call->sp >= SAME_STACK) continue;
    if (call->sp == sp) return call;
    if (nearest == NULL || call->sp > nearest->sp) nearest = call;
  }
  return nearest;
}

/* Fields at an exit see the stack pointer that the caller will. */
#ifdef HAVE_ARM64
# define SHOW_CALLERS_STACK(c)
#else
# define SHOW_CALLERS_STACK(c) STACK_POINTER (c) += WORD + STACK_SHIFT
#endif

/* For a return that is not simply that of the thread's latest call: after tail calls, jumps, or a change of coroutine. */
static void return_in_general (Cpu *c, Thread *thread) {
  Detour *detour = DETOUR_AT (RETURN_ADDRESS (c));
  gsize sp = STACK_POINTER (c);
  Call *call = returning_call (thread, detour, sp), **link;
  Thread *other;

  for (other = threads.listed; call == NULL && other != NULL; other = other->next) call = returning_call (other, detour, sp);
  if (call == NULL) return;
  SHOW_CALLERS_STACK (c);
  sp = call->sp;
  if (call->owner == thread && thread->calls != call) OUTSIDE (abandon_stale, thread, sp, (gsize) detour + detours.back);
  link = &call->owner->calls;
  while (*link != NULL) {
    if ((*link)->sp == sp && (*link)->detour == detour) end_call (c, thread, link);
    else link = &(*link)->earlier;
  }
}

gboolean on_return (Cpu *c) {
  Thread *thread;
  Call *call;

  FIND_THREAD (thread);
  if (thread->is_busy) return FALSE;
  thread->is_busy = TRUE;
  LOCK (thread);
  if ((call = thread->calls) && call->detour == DETOUR_AT (RETURN_ADDRESS (c)) && STACK_POINTER (c) - call->sp < MOST_POPPED &&
      (!(thread->calls = call->earlier) || call->earlier->sp > STACK_POINTER (c))) {
    SHOW_CALLERS_STACK (c);
    call->gate->leave (c, thread, call);
    KEEP_SPARE (call);
  } else {
    thread->calls = call;
    return_in_general (c, thread);
  }
  UNLOCK (thread);
  LEAVE_RECORDER (thread);
  return FALSE;
}

/* Ends, as left, the innermost call above `low` on the stack, whose detour is being unwound. */
static void on_unwound (gsize low) {
  gsize innermost = (gsize) -1;
  Thread *thread;
  Call *call;

  FIND_THREAD (thread);
  if (thread->is_busy) return;
  thread->is_busy = TRUE;
  LOCK (thread);
  for (call = thread->calls; call != NULL; call = call->earlier) {
    if (call->sp >= low && call->sp < innermost) innermost = call->sp;
  }
  abandon_between (thread, innermost, innermost);
  UNLOCK (thread);
  LEAVE_RECORDER (thread);
}

/* The personality routine of every detour. Unwinders call it once as they search, and again as they leave the frame. */
int on_dwarf_unwind (int version, int actions) {
  enum { CLEANUP_PHASE = 2, CONTINUE_UNWIND = 8 };

  if (actions & CLEANUP_PHASE) on_unwound ((gsize) &actions);
  return CONTINUE_UNWIND;
}

/* Call it in a forked child, which has only the thread that forked. */
static void inherit_calls (void) {
  Thread *thread = gum_tls_key_get_value (threads.key);
  Call *call;

  threads.listed = thread;
  forget_id (THIS_THREAD_ID);
  if (thread == NULL) return;
  thread->id = THIS_THREAD_ID;
  thread->is_listed = TRUE;
  thread->next = NULL;
  thread->ordinal = 0;
  for (call = thread->calls; call != NULL; call = call->earlier) call->is_inherited = TRUE;
}

/* No call has this one's caller. */
static const Detour no_detour = { 0, 1 };

Gate *new_gate (gsize place, gsize next, void *enter, void *leave, gboolean is_used_by_frida, void *callback,
                const char *name) {
  Gate *gate = g_malloc0 (sizeof (Gate));

  gate->enter = enter;
  gate->leave = leave;
  gate->place = place;
  gate->next = next;
  gate->usual = (Detour *) &no_detour;
  gate->is_used_by_frida = is_used_by_frida;
  gate->callback = callback;
  gate->name = name;
  return gate;
}

/* The `enter` of a gate that calls JavaScript, which may take long or wait for other threads. */
gboolean call_back (Cpu *c, Thread *thread, Call *call) {
  UNLOCK (thread);
  OUTSIDE (call->gate->callback, c, 0, 0);
  LOCK (thread);
  return FALSE;
}
