/* What patches need at run time: the table of traps, and a flush of the instruction cache. */

void flush_code (gpointer start, guint size) { gum_clear_cache (start, size); }

enum { MOST_TRAPS = 4096 };

/* Each place that is patched with a trap, and where it leads. That is zero once its module is gone. */
extern struct {
  guint32 count;
  struct { gsize place, leads_to; } each[MOST_TRAPS];
} traps;

gboolean set_trap (gsize place, gsize leads_to) {
  guint32 i = 0;

  while (i != traps.count && traps.each[i].place != place) i++;
  if (i == MOST_TRAPS) return FALSE;
  traps.each[i].place = place;
  traps.each[i].leads_to = leads_to;
  if (i == traps.count) traps.count++;
  return TRUE;
}

/* If the trap at `place` is a hook's, sends the thread on to the hook and returns true. */
static gboolean follow_trap (gsize place, gsize *pc) {
  guint32 i;

  for (i = 0; i != traps.count; i++) {
    if (traps.each[i].place == place && traps.each[i].leads_to != 0) {
      *pc = traps.each[i].leads_to;
      return TRUE;
    }
  }
  return FALSE;
}
