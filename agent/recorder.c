/*
 * The part of the recorder that is the same for every probe. codegen.js appends a pair of functions for
 * each hook. The memory behind `shared` belongs to the runner (runner/rings.py), so it outlives the program.
 *
 * TinyCC has no helpers for 64-bit shifts, products or quotients on x86, and cuts constant addresses to 32 bits on
 * arm64. So use none of those, and link addresses as symbols.
 */
#include <gum/guminterceptor.h>
#include <gum/gummemory.h>
#include <gum/gumspinlock.h>
#include <gum/gumtls.h>
#include <string.h>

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
  volatile gint lock;
  guint32 lock_padding;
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

enum { UNREADABLE = 1, CUT = 2 };
#define PINNED 0x40000000u
#define SKIPPED 0x100000000ull

extern Shared shared;
extern Identity identity;
extern gsize places[];
extern guint64 latest[];
/* Each thread's ordinal, and for each hook how deep the thread is inside it. */
extern GumTlsKey thread_key, regions[];

/* Calls a function of the program, with the convention of that hook's action. */
extern void act (guint hook, gsize function, const gsize *words);

void new_key (GumTlsKey *key) { *key = gum_tls_key_new (); }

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
  gum_tls_key_set_value (thread_key, NULL);
}

/* Not a GMutex, whose waiters are woken only within one process. Release wipes the losers' additions. */
#define LOCK() \
  while (g_atomic_int_add (&shared.lock, 1) != 0) \
    while (shared.lock != 0) g_thread_yield ()
#define UNLOCK() gum_spinlock_release ((GumSpinlock *) &shared)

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
static gpointer name_thread (void) {
  gpointer ordinal = (gpointer) (gsize) ++shared.threads;

  if (!identity.first) note_thread (shared.threads);
  gum_tls_key_set_value (thread_key, ordinal);
  return ordinal;
}

/* Takes the lock. Its barrier makes the rows before this one safe to publish at no further cost. */
static Row *begin_row (Ring *ring) {
  Row *row;
  gpointer thread = gum_tls_key_get_value (thread_key);
  guint32 head;

  LOCK ();
  ring->published = head = ring->head;
  if (head - ring->tail > ring->mask) wait_for_room (ring);
  row = (Row *) ((guint8 *) &shared + ring->offset + (head & ring->mask) * ring->unit);
  row->seq = shared.seq;
  row->thread = (gsize) (thread ? thread : name_thread ());
  row->flags = 0;
  return row;
}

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
  (ring)->head++; \
  shared.counter++; \
  if ((ring)->head == (ring)->last) end_recording (); \
  UNLOCK ()

void record_values (guint ring, gsize caller, const guint64 *values, guint count) {
  Row *row = begin_row (&shared.rings[ring]);

  row->link = caller;
  memcpy (row->fields, values, 8 * count);
  END_ROW (&shared.rings[ring], seq);
}

static void append (Ring *ring, const guint8 *bytes, gsize length) {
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
  LOCK ();
  append (&shared.rings[0], line, length);
  UNLOCK ();
}

/* Memory is read through the kernel, so a bad pointer sets `status` and never faults. */
static guint64 load (gsize address, gsize size, guint32 *status) {
  guint64 value = 0;
  gsize got = 0;
  guint8 *bytes = *status ? NULL : gum_memory_read ((gpointer) address, size, &got);

  if (bytes != NULL && got == size) memcpy (&value, bytes, size);
  else *status = UNREADABLE;
  g_free (bytes);
  return value;
}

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
