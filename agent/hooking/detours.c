/*
 * Makes detours. A detour calls one hooked function for one of its callers, so the function returns to the detour,
 * which tells the recorder and goes on to that caller. Since it holds the caller's address for good, the program goes
 * the right way whatever the recorder believes about its stack.
 */

typedef struct Gate Gate;
typedef struct Detour Detour;

/* The hooks at one place. The functions are those of codegen.js, and run with the lock held. */
struct Gate {
  /* Returns whether the call's end must be seen. */
  gboolean (*enter) (Cpu *c, Thread *thread, Call *call);
  /* `c` is null if the call was left without returning. */
  gboolean (*leave) (Cpu *c, Thread *thread, Call *call);
  gsize place, next; /* `next` is where the instructions of the place have moved. */
  gboolean is_used_by_frida, has_failed;
  Detour *usual; /* That of its latest caller, unless Frida's work may come the same way. */
  void (*callback) (Cpu *c);
  const char *name; /* Of the function, for a hook at a wildcard. */
};

enum { DETOUR_SIZE = 256, DETOUR_CODE = 48, BUCKETS = 1 << 12 };

/* Its code and its frames follow. detours.js has the same layout. */
struct Detour {
  guint64 record_header;
  gsize caller, target, leave;
  Gate *gate;
  Detour *next_in_bucket;
};

/* The bytes of a detour, and offsets into them. */
typedef struct {
  guint8 bytes[DETOUR_SIZE];
  guint8 frames[4]; /* The start and the record of each of its two frames. */
  guint8 skew; /* The byte by which the second frame moves the stack pointer. */
  guint8 pointers[1]; /* The words that need the detour's address added, up to a zero. */
} Template;

/* `.eh_frame_hdr`. Its entries count from its start. */
typedef struct {
  guint32 encodings, records, count;
  gint32 entries[1];
} FrameTable;

extern struct {
  gsize start, used, size;
  gsize back; /* The offset to which a function returns. */
  Template *template;
  FrameTable *table;
  Detour *buckets[BUCKETS];
} detours;

enum { TOO_MANY_CALLERS, NO_RETURN_ADDRESS };
extern void gate_failed (Gate *gate, guint reason);

#define DETOUR_AT(address) ((Detour *) ((address) & -(gsize) DETOUR_SIZE))
#define IS_DETOUR(address) ((address) - detours.start < detours.used && ((address) & (DETOUR_SIZE - 1)) == detours.back)
#define BUCKET(caller) detours.buckets[((caller) ^ (caller) >> 12) & (BUCKETS - 1)]

void prepare_detours (gsize start, guint count, FrameTable *table, Template *template, guint back) {
  detours.start = start;
  detours.size = count * DETOUR_SIZE;
  detours.table = table;
  detours.template = template;
  detours.back = back;
}

/* Returns the address of the program's code that a return address on the stack stands for. */
gsize true_caller (gsize address) { return IS_DETOUR (address) ? DETOUR_AT (address)->caller : address; }

/* `dlopen` and `dlsym` ask the loader which module holds their return address, and search as that module would. */
gboolean on_module_lookup (Cpu *c) {
#if defined (HAVE_ARM64)
  gsize *address = &c->x[0];
#elif WORD == 8
  gsize *address = &c->rdi;
#else
  gsize *address = (gsize *) c->esp + 1;
#endif

  *address = true_caller (*address);
  return FALSE;
}

/* In the middle of a function, what lies where a return address would is the function's own data. */
static gboolean may_be_code (gsize address) {
#ifdef WINDOWS
  GumPageProtection protection;

  return gum_memory_query_protection ((gpointer) address, &protection) && (protection & GUM_PAGE_EXECUTE) != 0;
#else
  guint8 byte;

  return kernel_reads (address, 1, &byte);
#endif
}

/* On arm64, GCC's unwinder finds a signal's frame at the end of the frame before it, which must then be exact. */
static gboolean is_signal_return (gsize address) {
#ifdef HAVE_ARM64
  guint32 code[2];

  return kernel_reads (address, 8, code) && code[0] == 0xd2801168u && code[1] == 0xd4000001u;
#else
  return FALSE;
#endif
}

static Detour *new_detour (Gate *gate, gsize caller) {
  guint8 *bytes = (guint8 *) detours.start + detours.used, *offset;
  Detour *detour = (Detour *) bytes;
  enum { MINUS_ONE = 0x7f };
  FrameTable *table = detours.table;
  guint i;

  if (detours.used == detours.size || !may_be_code (caller)) {
    if (!gate->has_failed) gate_failed (gate, detours.used == detours.size ? TOO_MANY_CALLERS : NO_RETURN_ADDRESS);
    gate->has_failed = TRUE;
    return NULL;
  }
  /* An unwinder in another thread may be reading the records in a row, and stops at a length of zero. */
  memcpy (bytes + 4, detours.template->bytes + 4, DETOUR_SIZE - 4);
  for (offset = detours.template->pointers; *offset != 0; offset++) *(gsize *) (bytes + *offset) += (gsize) bytes;
  if (is_signal_return (caller)) bytes[detours.template->skew] = MINUS_ONE;
  *(guint32 *) bytes = *(guint32 *) detours.template->bytes;
  detour->caller = caller;
  detour->target = gate->next;
  detour->gate = gate;
  detour->next_in_bucket = BUCKET (caller);
  BUCKET (caller) = detour;
  gum_clear_cache (bytes, DETOUR_SIZE);
  if (table != NULL) {
    for (i = 0; i != 4; i++) table->entries[2 * table->count + i] = bytes + detours.template->frames[i] - (guint8 *) table;
    g_atomic_int_add ((volatile gint *) &table->count, 2);
  }
  detours.used += DETOUR_SIZE;
  return detour;
}

/* Returns null if there can be none. Call it with the lock held. */
static Detour *find_detour (Gate *gate, gsize caller) {
  Detour *detour = BUCKET (caller);

  while (detour != NULL && (detour->caller != caller || detour->gate != gate)) detour = detour->next_in_bucket;
  if (detour == NULL) detour = (Detour *) OUTSIDE (new_detour, gate, caller, 0);
  if (detour != NULL && (!gate->is_used_by_frida || IS_IN (threads.program, caller))) gate->usual = detour;
  return detour;
}
