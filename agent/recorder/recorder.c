/*
 * The part of the recorder that is the same for every probe. codegen.js appends a pair of functions for
 * each hook. The memory behind `shared` belongs to the runner (runner/hooks/rings.py), so it outlives the program.
 * It follows hooking/threads.c, whose rule about floats and libraries holds here too.
 */

/*
 * A ring of `mask + 1` units. The runner may copy up to `published`, and reports how far it got in `tail`. If `last`
 * is not zero, the whole recording ends with that row of this ring.
 */
typedef struct {
  volatile guint32 head, published, tail;
  guint32 mask, unit, offset;
  guint64 written;
  guint32 last, unused[7];
} Ring;

typedef struct {
  volatile gint lock; /* The id of the thread that holds it. If that thread dies, the runner frees it. */
  guint32 appending_for; /* The row, counted from one over all rings, for which bytes were last appended. */
  guint64 seq, exits;
  guint32 threads;
  volatile gint ended;
  guint32 counts_size, final_counts; /* See end_recording. */
  guint32 unused[6];
  Ring rings[1];
} Shared;

/* `seq` counts the calls entered before this row. `link` is an entry's return address, or an exit's entry row. */
typedef struct {
  guint64 seq;
  guint32 thread, flags;
  guint64 link, fields[1];
} Row;

enum { LONGEST_NAME = 4000 };

/* Which of the run's processes this is. processes.js fills it in, and a forked child changes its own copy. */
typedef struct {
  guint64 token;
  guint32 first; /* Whether it is the one that the run began with. */
  guint32 forks;
  guint32 hash; /* Of the name, or zero in the first process. */
  guint32 length;
  char name[LONGEST_NAME + 1];
} Identity;

/* A field's status, beside UNREADABLE, and a row's flags. */
enum { CUT = 2, READ_AS_LEFT = 3 };
#define PINNED 0x40000000u
#define LEFT 0x80000000u
#define SKIPPED 0x100000000ull

extern Shared shared;
extern Identity identity;
extern gsize places[];
extern guint64 latest[];

/* Calls a function of the program, with the convention of that hook's action. */
extern void act (guint hook, gsize function, const gsize *words);

static void inherit_calls (void);

/* Writes a number in decimal, and returns how many digits that took. */
static guint write_number (char *out, guint32 number) {
  guint before = number < 10 ? 0 : write_number (out, number / 10);

  out[before] = '0' + number % 10;
  return before + 1;
}

void measure_name (void) {
  identity.hash = 2166136261u;
  for (identity.length = 0; identity.name[identity.length] != 0; identity.length++) {
    identity.hash = (identity.hash ^ identity.name[identity.length]) * 16777619u;
  }
  if (identity.first) identity.hash = 0;
}

void forking (void) { identity.forks++; }

/* A forked child shares the rings. It is named by its place among its parent's forks, which timing does not change. */
void forked (void) {
  char *end = identity.name + identity.length;

  if (identity.length + 16 <= LONGEST_NAME) {
    memcpy (end, "/fork", 5);
    end[5 + write_number (end + 5, identity.forks)] = 0;
  }
  identity.first = identity.forks = 0;
  measure_name ();
  inherit_calls ();
}

static void wait_for_lock (Thread *thread) {
  while (shared.lock != 0 || try_lock (&shared.lock, thread->id) != 0) g_thread_yield ();
}

/* Not a GMutex, whose waiters are woken only within one process. Only a thread that is marked busy may take it. */
#define LOCK(thread) \
  do { \
    if (try_lock (&shared.lock, (thread)->id)) OUTSIDE (wait_for_lock, thread, 0, 0); \
    (thread)->has_lock = TRUE; \
  } while (0)
#define UNLOCK(thread) ((thread)->has_lock = FALSE, unlock (&shared.lock))

static void wait_for_room (Ring *ring) {
  while (ring->head - ring->tail > ring->mask) g_usleep (100);
}

static void append (Ring *ring, const guint8 *bytes, gsize length);

#define APPEND_TEXT(ring, text) append (ring, (const guint8 *) text, sizeof (text) - 1)

/* Rows name only their thread, so a note says whose thread that is. Call it with the lock held. */
static void note_thread (guint32 ordinal) {
  Ring *notes = &shared.rings[0];
  char digits[10];

  APPEND_TEXT (notes, "{\"note\":\"thread\",\"thread\":");
  append (notes, (const guint8 *) digits, write_number (digits, ordinal));
  APPEND_TEXT (notes, ",\"process\":\"");
  append (notes, (const guint8 *) identity.name, identity.length);
  APPEND_TEXT (notes, "\"}\n");
}

/* Threads are numbered across all the run's processes. One with no note belongs to the first process. */
static void name_thread (Thread *thread) {
  thread->ordinal = ++shared.threads;
  if (!identity.first) note_thread (thread->ordinal);
}

static void prepare_for_row (Ring *ring, Thread *thread) {
  if (thread->ordinal == 0) name_thread (thread);
  wait_for_room (ring);
}

/*
 * Sets `head` and `row`, with the lock held. The lock's barrier makes the rows before this one safe to publish at no
 * further cost. The ring's mask, unit and offset are given apart, so that they can be constants.
 */
#define BEGIN_ROW(ring, mask, unit, offset, writer) \
  ring.published = head = ring.head; \
  if (head - ring.tail > mask || !writer->ordinal) OUTSIDE (prepare_for_row, &ring, writer, 0); \
  row = (Row *) ((guint8 *) &shared + (offset + (head & mask) * unit)); \
  row->seq = shared.seq; \
  *(guint64 *) &row->thread = writer->ordinal /* With no flags. */

/*
 * Keeps a copy of the counts as they are now: this header, the rings' heads and the pins' tallies. The program runs
 * on, still pinned, and the runner throws away whatever comes after those counts. Call it with the lock held.
 */
static void end_recording (void) {
  if (shared.ended) return;
  memcpy ((guint8 *) &shared + shared.final_counts, &shared, shared.counts_size);
  g_atomic_int_add (&shared.ended, 1);
}

#define END_ROW(ring, counter) \
  ring.head = head + 1; \
  shared.counter += 1; \
  if (head + 1 == ring.last) OUTSIDE (end_recording, 0, 0, 0)

/* How a thread was before JavaScript entered the recorder, which it may do from within the recorder. */
typedef struct {
  Thread *thread;
  gboolean was_busy, had_lock;
} Visit;

static void begin_visit (Visit *visit) {
  FIND_THREAD (visit->thread);
  visit->was_busy = visit->thread->is_busy;
  visit->had_lock = visit->thread->has_lock;
  visit->thread->is_busy = TRUE;
  if (!visit->had_lock) LOCK (visit->thread);
}

static void end_visit (Visit *visit) {
  if (!visit->had_lock) UNLOCK (visit->thread);
  if (!visit->was_busy) LEAVE_RECORDER (visit->thread);
}

gsize true_caller (gsize address);

void record_values (guint index, gsize caller, const guint64 *values, guint count) {
  Visit visit;
  Ring *ring = &shared.rings[index];
  Row *row;
  guint32 head;

  begin_visit (&visit);
  BEGIN_ROW ((*ring), ring->mask, ring->unit, ring->offset, visit.thread);
  row->link = true_caller (caller);
  memcpy (row->fields, values, 8 * count);
  END_ROW ((*ring), seq);
  end_visit (&visit);
}

static void append (Ring *ring, const guint8 *bytes, gsize length) {
  shared.appending_for = (guint32) shared.seq + (guint32) shared.exits + 1;
  while (length != 0) {
    guint32 at, part;

    wait_for_room (ring);
    at = ring->head & ring->mask;
    part = ring->mask + 1 - (ring->head - ring->tail);
    if (part > ring->mask + 1 - at) part = ring->mask + 1 - at;
    if (part > length) part = length;
    memcpy ((guint8 *) &shared + ring->offset + at, bytes, part);
    g_atomic_int_add ((volatile gint *) &ring->head, part);
    ring->published = ring->head;
    bytes += part;
    length -= part;
  }
}

/* Appends to a field's ring of bytes, and gives the offset in its file at which they end. */
static guint64 append_field (Ring *ring, const guint8 *bytes, gsize length) {
  append (ring, bytes, length);
  return ring->written += length;
}

void note (const guint8 *line, guint length) {
  Visit visit;
  guint32 appending_for;

  begin_visit (&visit);
  appending_for = shared.appending_for;
  append (&shared.rings[0], line, length);
  shared.appending_for = appending_for;
  end_visit (&visit);
}

/* A buffer is read through the kernel, so a bad pointer sets `status` and never faults. */
static guint64 record_bytes (Ring *ring, gsize address, gsize length, gsize limit, gboolean text, guint32 *status) {
  gsize wanted = length < limit ? length : limit, got = 0, kept = 0;
  guint8 *bytes = *status || wanted == 0 ? NULL : gum_memory_read ((gpointer) address, wanted, &got);
  guint64 end;

  if (bytes == NULL) got = 0;
  if (text) while (kept < got && bytes[kept] != 0) kept++;
  else kept = got;
  if (got == 0 && wanted != 0) *status = UNREADABLE;
  else if (*status == 0 && (text ? kept == got : got < length)) *status = CUT;
  end = append_field (ring, bytes, kept);
  g_free (bytes);
  return end;
}

/* Has JavaScript walk from `address`, for the field that owns the ring. Null if the walk failed. */
extern const guint8 *walk (guint ring, gpointer address, guint32 *length);

static guint64 record_walk (guint ring, gsize address, guint32 *status) {
  guint32 length = 0;
  const guint8 *bytes = *status ? NULL : walk (ring, (gpointer) address, &length);

  if (bytes == NULL) *status = UNREADABLE;
  return append_field (&shared.rings[ring], bytes, length);
}
