/* Where a Windows thread's stack is, the calls that exceptions and `longjmp` leave, the hooks' own exceptions, and DLLs. */
#ifdef WINDOWS

/* The TEB has the bounds of the running fiber's stack. */
static gboolean is_on_own_stack (Thread *thread, gsize address) {
  return address < thread_block ()[1] && address >= thread_block ()[2];
}

gboolean enter_longjmp (Cpu *c, Thread *thread) {
  gsize *buffer = (gsize *) ARGUMENT (c, 0);

  /* On x86-64, a buffer that starts with a frame has the stack unwound, and each call ends after its destructors. */
  if (WORD == 8 && buffer[0] != 0) return FALSE;
  abandon_for_jump (thread, STACK_POINTER (c), buffer[16 / WORD]);
  return FALSE;
}

/* On x86-64 the system calls this as it unwinds a detour. `frame` lies just above the function's return address. */
int on_windows_unwind (void *record, gsize frame) {
  enum { CONTINUE_SEARCH = 1 };

  on_unwound (frame - WORD);
  return CONTINUE_SEARCH;
}

typedef struct {
  struct { guint32 code, flags; gsize nested, address; } *record;
  guint8 *context;
} Exception;

#if WORD == 4
__attribute__ ((stdcall))
#endif
static gint32 on_exception (Exception *exception) {
  enum { CONTINUE_EXECUTION = -1, CONTINUE_SEARCH = 0, CONTEXT_PC = WORD == 4 ? 0xb8 : 0xf8 };
  guint32 code = exception->record->code;
  gsize *pc = (gsize *) (exception->context + CONTEXT_PC);
  gboolean is_breakpoint = code == 0x80000003u || code == 0x4000001fu;
  gboolean is_bad_read = code == 0xc0000005u || code == 0xc0000006u || code == 0x80000001u;

  if (is_breakpoint && follow_trap (exception->record->address, pc)) return CONTINUE_EXECUTION;
  return is_bad_read && recover (pc) ? CONTINUE_EXECUTION : CONTINUE_SEARCH;
}

/* TinyCC decorates the name of a stdcall function, so JavaScript finds it here. */
void *const exception_handler = on_exception;

typedef struct {
  guint8 (*is_exiting) (void);
  void *callback;
} DllObserver;

/* Tells JavaScript of a DLL that the loader has loaded or will unload. Hooks do not see what that calls. */
#if WORD == 4
__attribute__ ((stdcall))
#endif
static void on_dll (guint32 reason, void *notice, DllObserver *observer) {
  Thread *thread;
  gboolean was_busy;

  /* At the program's exit its other threads have been killed, perhaps with JavaScript's lock. */
  if (observer->is_exiting ()) return;
  FIND_THREAD (thread);
  was_busy = thread->is_busy;
  thread->is_busy = TRUE;
  OUTSIDE (observer->callback, reason, notice, 0);
  thread->is_busy = was_busy;
}

void *const dll_notification = on_dll;

#endif
