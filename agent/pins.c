/* Chooses the value of a pin. It follows recorder.c, and pins.js lays out what it reads. */

typedef struct {
  guint32 supplied, used, pinned, starved;
} Tally;

/* The values for one key. Value i lies between bounds[i] and bounds[i + 1] of `data`. */
typedef struct {
  guint64 key, data, bounds;
  guint32 count, cursor, repeat, unused;
} Queue;

extern Tally tallies[];

/* Fills `out` with the next value for `key`, repeated if it is shorter. */
static gboolean take (Tally *tally, Queue *queue, guint count, guint64 key, gboolean any_key, guint8 *out, gsize length) {
  guint32 *bounds, size;
  gsize i;

  while (count != 0 && queue->key != key) queue++, count--;
  if (count == 0 && !any_key) return FALSE;
  if (count == 0 || (queue->cursor == queue->count && !queue->repeat)) {
    tally->starved++;
    return FALSE;
  }
  if (queue->cursor != queue->count) queue->cursor++, tally->used++;
  bounds = (guint32 *) (gsize) queue->bounds + queue->cursor - 1;
  size = bounds[1] - bounds[0];
  for (i = 0; i != length; i++) out[i] = size ? ((guint8 *) (gsize) queue->data)[bounds[0] + i % size] : 0;
  return TRUE;
}

static guint32 mix (guint32 x) {
  x = (x ^ (x >> 16)) * 0x85ebca6bu;
  x = (x ^ (x >> 13)) * 0xc2b2ae35u;
  return x ^ (x >> 16);
}

/* A sweep's value for one call: the formula is in docs/probes.md. */
static gboolean derive (guint32 salt, guint32 call, guint8 *out, gsize length) {
  guint32 base = mix (salt + call * 0x9e3779b9u);
  gsize i;

  for (i = 0; i != length; i++) out[i] = mix (base + (guint32) (i >> 2)) >> (8 * (i & 3));
  return TRUE;
}
