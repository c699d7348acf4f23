/*
 * Keeps each followed thread's trace, which is called its lane. The three files of this folder follow the recorder's
 * C when a run is traced. runner/hooks/trace_chunks.py empties the chunks, and has the meaning of words and rows.
 */
#include <gum/gumstalker.h>

/* A word is one of these, plus an offset in the program's own code. Those with the top bit have a row too. */
#define BLOCK 0x20000000u
#define SELECT 0x40000000u
#define CONDITION_HELD 0x10000000u
#define CALL 0x80000000u
#define RESULT 0xa0000000u
#define MARK 0xc0000000u
#define HAS_ROW(word) ((word) >> 31)

enum { OPEN, CLOSE, TICK, LOST, EXIT };

typedef struct {
  guint32 sp, clock;
  gsize values[WORD == 8 ? 5 : 6];
} ValueRow;

/*
 * A chunk starts with this header, and has its words and its rows at fixed offsets. Each of those two parts is full
 * when its cursor is a multiple of SPAN from the chunk's start, which inline code can test without touching the flags.
 */
typedef struct {
  volatile gint state;
  guint32 lane, number, process;
} Chunk;

enum { SPAN = 1 << 16, CHUNK_SIZE = 4 * SPAN, WORDS_AT = 64, ROWS_AT = SPAN + 96, FILLING = 1, POOL_HEADER = 4096 };

/* The chunks follow this, in the runner's memory. */
typedef struct {
  volatile gint clock; /* Goes up with every mark and every chunk, so that it orders the rows of different lanes. */
  volatile gint lanes, holders, turned_away, lost;
  guint32 chunks, most_holders;
} Pool;

/* Inline code knows the offsets of the first five fields. */
typedef struct {
  guint32 *words;
  ValueRow *rows;
  volatile gint *clock;
  gsize native_return, native_sp; /* Of the call that is running outside Stalker, if there is one. */

  void (*join) (void); /* Returns to its caller under Stalker. */
  Thread *thread;
  Chunk *chunk;
  guint32 lane, chunks_taken;
  guint32 depth; /* How many calls that open a region are under way. */
  guint32 rows_seen; /* See was_recorded. */
  gboolean is_muted, is_lost;
  guint32 *kept_words; /* The true cursors, while the first two point into the scratch chunk. */
  ValueRow *kept_rows;
} Tracer;

/* What the tracer does about a range of addresses. stalker.js has the same numbers. */
enum { FOLLOWED, OWN, NATIVE, ABANDONED, EXITS, MAY_EXIT };

typedef struct {
  gsize start, size, treatment;
  gsize offset; /* Of its start in the program's own code, if it is OWN. */
} Range;

enum { MOST_RANGES = 8192 };
/* Each followed thread keeps megabytes of translated code for good. */
enum { MOST_LANES = WORD == 8 ? 256 : 32 };

extern struct {
  GumTlsKey key;
  Pool *pool;
  gsize bias; /* How far chunks lie from a multiple of SPAN. */
  guint8 *scratch; /* A chunk that nobody reads. */
  gsize on_full; /* The stub that calls the function of this name. */
  guint32 blocks_ring, within_ring;
  guint32 moments;
  volatile guint32 range_count;
  Range ranges[MOST_RANGES];
} tracing;

/* JavaScript: has Stalker follow this thread, and notes which memory the process has. */
extern void follow_thread (Tracer *tracer);
extern void note_memory (void);

#define IS_FULL(cursor) (((gsize) (cursor) - tracing.bias) % SPAN == 0)

/* A program's memory grows, and listing it is slow. So that is done at the 1st, 2nd, 4th, 8th... such moment. */
static void sometimes_note_memory (void) {
  guint32 count = ++tracing.moments;

  if ((count & (count - 1)) == 0) note_memory ();
}

static void point_at (Tracer *tracer, guint8 *chunk) {
  tracer->words = (guint32 *) (chunk + WORDS_AT);
  tracer->rows = (ValueRow *) (chunk + ROWS_AT);
}

/* Waits until the runner has emptied a chunk, if there is none. */
static void take_chunk (Tracer *tracer) {
  guint8 *chunks = (guint8 *) tracing.pool + POOL_HEADER;
  Chunk *chunk;
  guint32 tried;

  for (tried = 0;; tried++) {
    chunk = (Chunk *) (chunks + tried % tracing.pool->chunks * CHUNK_SIZE);
    if (chunk->state == 0 && try_lock (&chunk->state, FILLING) == 0) break;
    if (tried % tracing.pool->chunks == tracing.pool->chunks - 1) g_usleep (100);
  }
  chunk->lane = tracer->lane;
  chunk->number = tracer->chunks_taken++;
  chunk->process = identity.hash;
  tracer->chunk = chunk;
  point_at (tracer, (guint8 *) chunk);
  g_atomic_int_add (tracer->clock, 1);
}

static void hand_in_chunk (Tracer *tracer) {
  g_atomic_int_add (&tracer->chunk->state, 1);
  tracer->chunk = NULL;
}

/* Sends the next word to the scratch chunk. After it the cursor looks full, so `make_room` puts the true one back. */
static void drop_next_word (GumCpuContext *context, Tracer *tracer) {
  if (tracer->is_muted) return;
  if (tracer->kept_words == NULL) tracer->kept_words = tracer->words;
  tracer->words = (guint32 *) (tracing.scratch + SPAN) - 1;
}

/* Makes room for one word and one row. Call it under OUTSIDE. */
static void make_room (Tracer *tracer) {
  if (tracer->is_muted) {
    point_at (tracer, tracing.scratch);
    return;
  }
  if (tracer->kept_words != NULL) tracer->words = tracer->kept_words;
  tracer->kept_words = NULL;
  if (!IS_FULL (tracer->words) && !IS_FULL (tracer->rows)) return;
  hand_in_chunk (tracer);
  take_chunk (tracer);
  sometimes_note_memory ();
}

/* A mark's row holds how many hooked calls have begun, which gives the tick. Call it under OUTSIDE. */
static void put_mark (Tracer *tracer, gsize mark, gsize sp) {
  make_room (tracer);
  tracer->rows->sp = sp;
  tracer->rows->clock = g_atomic_int_add (tracer->clock, 1) + 1;
  tracer->rows->values[0] = shared.seq;
  tracer->rows++;
  *tracer->words++ = MARK | mark;
}

/* Makes whatever the thread still writes go nowhere. */
static void mute (Tracer *tracer) {
  tracer->kept_words = tracer->words;
  tracer->kept_rows = tracer->rows;
  tracer->is_muted = TRUE;
  point_at (tracer, tracing.scratch);
}

/* Returns whether the thread has a chunk. Some must stay free, or all threads could wait for one. */
static gboolean unmute (Tracer *tracer) {
  Pool *pool = tracing.pool;
  gboolean may_follow = tracer->join != NULL || pool->lanes < MOST_LANES;

  if (tracer->chunk != NULL) {
    tracer->words = tracer->kept_words;
    tracer->rows = tracer->kept_rows;
  } else if (g_atomic_int_add (&pool->holders, 1) < pool->most_holders && may_follow) {
    if (tracer->lane == 0) tracer->lane = g_atomic_int_add (&pool->lanes, 1) + 1;
    take_chunk (tracer);
  } else {
    g_atomic_int_add (&pool->holders, -1);
    g_atomic_int_add (&pool->turned_away, 1);
    return FALSE;
  }
  tracer->kept_words = NULL;
  tracer->is_muted = FALSE;
  return TRUE;
}

/* Call it under OUTSIDE. */
static void open_lane (Tracer *tracer, gsize sp) {
  tracer->is_lost = FALSE;
  if (unmute (tracer)) put_mark (tracer, OPEN, sp);
}

/* A thread keeps its chunk for its next region, unless many threads do so. Call it under OUTSIDE. */
static void close_lane (Tracer *tracer, gsize sp) {
  if (tracer->is_muted) return;
  put_mark (tracer, CLOSE, sp);
  mute (tracer);
  sometimes_note_memory ();
  if (tracing.pool->holders <= tracing.pool->most_holders / 4) return;
  hand_in_chunk (tracer);
  g_atomic_int_add (&tracing.pool->holders, -1);
}

/* Runs a function of the tracer for inline code. Hooks pass over what it calls, and signals wait. */
static void visit_tracer (void (*function) (Tracer *), Tracer *tracer) {
  Thread *thread;
  gboolean was_busy;

  FIND_THREAD (thread);
  was_busy = thread->is_busy;
  thread->is_busy = TRUE;
  OUTSIDE (function, tracer, 0, 0);
  if (!was_busy) LEAVE_RECORDER (thread);
}
