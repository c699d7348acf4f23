/* Chooses the value of a pin. It follows recorder.c, and pins.js lays out what it reads. */

typedef struct {
  guint32 supplied, used, pinned, starved;
} Tally;

/*
 * The values for one key. Value i lies between bounds[i] and bounds[i + 1] of `data`. The cursor is in the shared
 * memory, so no two processes get the same value.
 */
typedef struct {
  guint64 key, data, bounds;
  guint32 count, cursor, repeat; /* `cursor` is an index into `cursors`. */
  guint32 reads; /* Of a clock, as are the next two. */
  guint64 ahead, step;
  guint64 process; /* The name of the only process that may take these values, or null. */
} Queue;

extern Tally tallies[];
extern guint32 cursors[];
/* How many calls each rule has pinned in this process. */
extern guint32 pinned_here[];

static gboolean is_for_this_process (const Queue *queue) {
  const char *wanted = (const char *) (gsize) queue->process, *name = identity.name;

  while (*wanted != 0 && *wanted == *name) wanted++, name++;
  return *wanted == *name;
}

/* Returns this process's queue for the key, or null. The queues are in the order of their keys. */
static Queue *find_queue (Queue *queues, guint count, guint64 key) {
  guint low = 0, high = count;

  while (low < high) {
    guint middle = (low + high) >> 1;

    if (queues[middle].key < key) low = middle + 1;
    else high = middle;
  }
  for (; low != count && queues[low].key == key; low++) {
    if (queues[low].process == 0 || is_for_this_process (&queues[low])) return &queues[low];
  }
  return NULL;
}

/* Fills `out` with the next value for `key`, repeated if it is shorter. With `exact`, another size is refused. */
static gboolean take (Tally *tally, Queue *queues, guint count, guint64 key, gboolean any_key, gboolean exact,
                      guint8 *out, gsize length) {
  Queue *queue = find_queue (queues, count, key);
  guint32 *bounds, *cursor, size;
  guint8 *value;
  gsize i;

  if (queue == NULL && !any_key) return FALSE;
  cursor = queue == NULL ? NULL : &cursors[queue->cursor];
  if (cursor == NULL || (*cursor == queue->count && !queue->repeat)) {
    tally->starved++;
    return FALSE;
  }
  if (*cursor != queue->count) ++*cursor, tally->used++;
  bounds = (guint32 *) (gsize) queue->bounds + *cursor - 1;
  size = bounds[1] - bounds[0];
  if (exact && size != length) {
    tally->starved++;
    return FALSE;
  }
  value = (guint8 *) (gsize) queue->data + bounds[0];
  if (length == 4 && size >= 4) *(guint32 *) out = *(guint32 *) value;
  else if (length == 8 && size >= 8) *(guint64 *) out = *(guint64 *) value;
  else for (i = 0; i != length; i++) out[i] = size ? value[i % size] : 0;
  return TRUE;
}

enum { READS_PER_DOUBLING = 4, DOUBLINGS = 20 };

/*
 * Moves the number that `out` starts with, once the program has read it `hold` times and so seems to wait on it.
 * Going by reads and not by real time keeps it the same in every process. The growing step ends any wait soon.
 */
static gboolean run_clock (Queue *clock, guint32 hold, guint32 tick, guint8 *out, gsize length) {
  guint64 now = 0;

  if (length > 8) length = 8;
  if (clock->reads == hold) clock->step = tick;
  else if (clock->reads > hold && (clock->reads - hold) % READS_PER_DOUBLING == 0) clock->step += clock->step;
  if (clock->reads <= hold + READS_PER_DOUBLING * DOUBLINGS) clock->reads++;
  clock->ahead += clock->step;
  memcpy (&now, out, length);
  now += clock->ahead;
  memcpy (out, &now, length);
  return TRUE;
}

/* Linux's statx, whose result has one layout on every processor. Null elsewhere. */
extern int (*describe_file) (int descriptor, const char *path, int flags, guint mask, guint32 *result);

/* Whether a descriptor is /dev/random or /dev/urandom. Its number cannot tell: the next file gets the same one. */
static gboolean is_random (gsize descriptor) {
  enum { EMPTY_PATH = 0x1000, TYPE = 1, MODE = 7, MAJOR = 32, MINOR = 33 };
  guint64 room[32];
  guint32 *file = (guint32 *) room;

  if (describe_file == NULL || describe_file (descriptor, "", EMPTY_PATH, TYPE, file) != 0) return FALSE;
  return (file[MODE] & 0170000) == 0020000 && file[MAJOR] == 1 && (file[MINOR] == 8 || file[MINOR] == 9);
}

static guint32 mix (guint32 x) {
  x = (x ^ (x >> 16)) * 0x85ebca6bu;
  x = (x ^ (x >> 13)) * 0xc2b2ae35u;
  return x ^ (x >> 16);
}

/* A sweep's value for one call: the formula is in docs/sweeps.md. */
static gboolean derive (guint32 salt, guint32 call, guint8 *out, gsize length) {
  guint32 base = mix (salt + call * 0x9e3779b9u);
  gsize i;

  for (i = 0; i != length; i++) out[i] = mix (base + (guint32) (i >> 2)) >> (8 * (i & 3));
  return TRUE;
}

/* The same from `low` to `high`, both included. A number that is too large is drawn again, so all are equally likely. */
static gboolean derive_integer (guint32 salt, guint32 call, guint64 low, guint64 high, guint8 *out, gsize length) {
  guint32 word = mix (salt + call * 0x9e3779b9u), halves[2];
  guint64 span = high - low, mask = 0, value;

  while (mask < span) mask += mask + 1;
  do {
    halves[0] = mix (word++);
    halves[1] = mix (word++);
    memcpy (&value, halves, 8);
    value &= mask;
  } while (value > span);
  value += low;
  memcpy (out, &value, length);
  return TRUE;
}

/* The same for a float from `low` up to, but not including, `high`. Both are given as the bits of a double. */
static gboolean derive_float (guint32 salt, guint32 call, guint64 low, guint64 high, guint8 *out, gsize length) {
  gint32 steps = 1 << 24, step = mix (mix (salt + call * 0x9e3779b9u)) >> 8;
  double from, to, value;
  float single;

  memcpy (&from, &low, 8);
  memcpy (&to, &high, 8);
  value = from + (to - from) * ((double) step / (double) steps);
  if (length == 4) single = value, value = single;
  if (value >= to) value = from, single = from;
  memcpy (out, length == 4 ? (void *) &single : (void *) &value, length);
  return TRUE;
}
