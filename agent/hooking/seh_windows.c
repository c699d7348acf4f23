/*
 * Ends the calls that an exception or a `longjmp` leaves on 32-bit Windows, each at the moment when it is passed.
 *
 * There a function with destructors or a `__try` puts a record on the stack, in a chain that starts in the TEB.
 * `RtlUnwind` runs the clean-up of each record that is newer than its target, and then returns. It knows nothing of
 * detours, so its work is done here in stages: up to the first record above an open call, which then ends, and so on.
 */
#if defined (WINDOWS) && WORD == 4

typedef struct SehRecord SehRecord;

struct SehRecord {
  SehRecord *older;
  void *handler;
  /* While the system runs a record's handler, it adds a record of its own, which names that one here. */
  SehRecord *served;
};

typedef void (__attribute__ ((stdcall)) *Unwind) (SehRecord *target, gsize resume, gsize exception, gsize result);

#define NEWEST_RECORD ((SehRecord *) thread_block ()[0])

static gboolean is_in_chain (SehRecord *wanted) {
  SehRecord *record = NEWEST_RECORD;

  while ((gsize) record < (gsize) wanted) record = record->older;
  return record == wanted;
}

/* Whether a record's handler is running, as it is when the record's function catches an exception. */
static gboolean is_handling (SehRecord *target) {
  SehRecord *record;

  for (record = NEWEST_RECORD; record != target; record = record->older) {
    if (record->served == target) return TRUE;
  }
  return FALSE;
}

/* Whether a call is open between the hooked function's stack pointer and the address `high`. */
static gboolean has_call_below (Cpu *c, Thread *thread, gsize high) {
  Call *call;

  thread->is_busy = TRUE;
  LOCK (thread);
  call = thread->calls;
  while (call != NULL && (call->sp <= STACK_POINTER (c) || call->sp > high)) call = call->earlier;
  UNLOCK (thread);
  LEAVE_RECORDER (thread);
  return call != NULL;
}

/* Runs the clean-up of all records that are newer than `record`, and then ends the calls that lie below it. */
static void unwind_stage (Cpu *c, Thread *thread, Unwind unwind, SehRecord *record, gsize exception) {
  if (!has_call_below (c, thread, (gsize) record)) return;
  unwind (record, 0, exception, 0);
  thread->is_busy = TRUE;
  LOCK (thread);
  abandon_between (thread, STACK_POINTER (c) + WORD, (gsize) record);
  UNLOCK (thread);
  LEAVE_RECORDER (thread);
}

/* Makes a stage of each record that is newer than the target. */
static void unwind_newer_records (Cpu *c, Thread *thread, Unwind unwind, SehRecord *target, gsize exception) {
  SehRecord *record, *interrupted = NULL;

  for (record = NEWEST_RECORD; record != target; record = record->older) {
    /* If an exception has left a record's clean-up, `RtlUnwind` skips that record, and cannot stop at it. */
    if (record != interrupted) unwind_stage (c, thread, unwind, record, exception);
    interrupted = record->served;
  }
}

/* Returns the running thread if it has an open call and is running the program's code, or else null. */
static Thread *thread_with_calls (void) {
  Thread *thread = gum_tls_key_get_value (threads.key);

  return thread != NULL && !thread->is_busy && thread->calls != NULL ? thread : NULL;
}

/* Runs before `RtlUnwind`, which is `unwind` without this hook. */
gboolean on_seh_unwind (Cpu *c, Unwind unwind) {
  Thread *thread = thread_with_calls ();
  SehRecord *target = (SehRecord *) ARGUMENT (c, 0);
  gboolean is_caught;

  if (thread == NULL || !is_in_chain (target)) return FALSE;
  /* The target of a `longjmp` may be far above the function that it jumps to, so the calls below it may go on. */
  is_caught = is_handling (target);
  unwind_newer_records (c, thread, unwind, target, ARGUMENT (c, 2));
  if (is_caught) unwind_stage (c, thread, unwind, target, ARGUMENT (c, 2));
  return FALSE;
}

/* Does the unwinding that `longjmp` is about to ask for, so that `enter_longjmp` comes after all destructors. */
gboolean on_seh_longjmp (Cpu *c, Unwind unwind) {
  enum { SAVED_STACK_POINTER = 4, SAVED_RECORD = 6 };
  Thread *thread = thread_with_calls ();
  gsize *buffer = (gsize *) ARGUMENT (c, 0);
  SehRecord *target = (SehRecord *) buffer[SAVED_RECORD];

  if (thread == NULL || target == NEWEST_RECORD || !is_in_chain (target)) return FALSE;
  if (!has_call_below (c, thread, buffer[SAVED_STACK_POINTER])) return FALSE;
  unwind_newer_records (c, thread, unwind, target, 0);
  unwind (target, 0, 0, 0);
  return FALSE;
}

#endif
