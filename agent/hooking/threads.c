/*
 * What the recorder keeps for each thread, and the rule that its C lives by.
 *
 * A stub saves only the integer registers. That is enough for C that uses no float and calls nothing but its own
 * functions. Anything else, even `memcpy`, must run under `OUTSIDE`.
 */

typedef struct Call Call;
typedef struct Thread Thread;

struct Thread {
  /* Whether it is in the recorder. Hooks then pass over its calls, and its signals wait. */
  volatile gboolean is_busy;
  volatile gboolean has_deferred;
  gboolean has_lock, is_listed, was_heard;
  gboolean is_fridas; /* Such a thread is always busy, even in the program's own `malloc` or `getenv`. */
  guint32 id; /* The system's number for it. */
  guint32 ordinal; /* Its number in the capture, or zero before its first row. */
  Call *calls; /* Those that are open, the latest first. */
  Call *spare;
  Thread *next;
  volatile guint32 deferred[2]; /* The signals that wait. */
  gsize stack_high, stack_low, stack_floor; /* See is_on_own_stack. */
  guint32 depths[HOOK_COUNT]; /* For each hook, how many of its calls are open. */
};

enum { ID_SLOTS = 4096 };

extern struct {
  GumTlsKey key;
  Thread *listed; /* Each that has had an open call. */
  GumMemoryRange program, frida;
  Thread *by_id[ID_SLOTS]; /* See record_of. */
} threads;

typedef struct {
  gsize (*function) (gsize, gsize, gsize);
  gsize first, second, third, result;
} Errand;

static void run_errand (Errand *errand) {
  gint error = gum_thread_get_system_error ();

  errand->result = errand->function (errand->first, errand->second, errand->third);
  gum_thread_set_system_error (error);
}

static gsize outside (void *function, gsize first, gsize second, gsize third) {
  Errand errand;

  errand.function = function;
  errand.first = first;
  errand.second = second;
  errand.third = third;
  keeping_floats (run_errand, &errand);
  return errand.result;
}

/* Calls a function of up to three words that may use floats and libraries, and keeps the floats and the last error. */
#define OUTSIDE(function, first, second, third) outside (function, (gsize) (first), (gsize) (second), (gsize) (third))

#ifdef WINDOWS
# define LEAVE_RECORDER(thread) (thread)->is_busy = FALSE
#else
static void release_signals (Thread *thread);
# define LEAVE_RECORDER(thread) \
  do { \
    (thread)->is_busy = FALSE; \
    if ((thread)->has_deferred) release_signals (thread); \
  } while (0)
#endif

#ifdef WINDOWS
# define THIS_THREAD_ID thread_block ()[9]
#else
# define THIS_THREAD_ID system_call (SYS_GETTID, 0, 0, 0, 0)
#endif

/* The GNU C library empties the keys of a thread that ends, and the thread still makes calls. Its id then finds it. */
static Thread *record_of (guint32 id) {
  Thread *thread = threads.by_id[id % ID_SLOTS];

  if (thread != NULL && thread->id == id) return thread;
  thread = g_malloc0 (sizeof (Thread));
  thread->id = id;
#ifndef WINDOWS
  threads.by_id[id % ID_SLOTS] = thread;
#endif
  return thread;
}

/* A new thread may have the id of one that has ended. */
static void forget_id (guint32 id) {
  Thread *thread = threads.by_id[id % ID_SLOTS];

  if (thread != NULL && thread->id == id) threads.by_id[id % ID_SLOTS] = NULL;
}

/* On Linux a new thread may also have the memory of one that has ended, with the key that its last calls set again. */
gboolean on_thread_start (Cpu *c) {
  forget_id (THIS_THREAD_ID);
  gum_tls_key_set_value (threads.key, NULL);
  return FALSE;
}

static void give_to_frida (Thread *thread) { thread->is_fridas = thread->is_busy = TRUE; }

/* Allocating may call a hooked function or meet a signal, so a stand-in is the thread's record until it has one. */
static void give_record (Thread **made) {
  struct { gboolean is_busy, has_deferred; gsize rest[16]; } room;
  Thread *stand_in = (Thread *) &room, *thread;
  gint error;

  stand_in->is_busy = TRUE;
  stand_in->has_deferred = stand_in->has_lock = stand_in->deferred[0] = stand_in->deferred[1] = 0;
  gum_tls_key_set_value (threads.key, stand_in);
  error = gum_thread_get_system_error ();
  *made = thread = record_of (THIS_THREAD_ID);
  thread->is_busy = TRUE;
  gum_tls_key_set_value (threads.key, thread);
  gum_thread_set_system_error (error);
  if (stand_in->has_deferred) {
    thread->deferred[0] |= stand_in->deferred[0];
    thread->deferred[1] |= stand_in->deferred[1];
    thread->has_deferred = TRUE;
  }
}

static Thread *new_thread (void) {
  Thread *thread;

  keeping_floats (give_record, &thread);
  if (!thread->is_fridas) LEAVE_RECORDER (thread);
  return thread;
}

#define FIND_THREAD(thread) if (!(thread = gum_tls_key_get_value (threads.key))) thread = new_thread ()

#define IS_IN(range, address) ((gsize) (address) - (gsize) (range).base_address < (range).size)

/* Call it in the thread that runs Frida's scripts. */
void prepare_threads (gsize program, gsize size) {
  GumPageProtection protection;

  threads.key = gum_tls_key_new ();
  threads.program.base_address = program;
  threads.program.size = size;
  gum_memory_query_region (gum_tls_key_new, &threads.frida, &protection);
  give_to_frida (new_thread ());
}
