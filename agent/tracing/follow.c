/*
 * Decides what Stalker does with each block, and takes threads in and out of Stalker.
 *
 * Stalker forgets its translations when it stops following a thread, which would make a region slow that is entered
 * often. So it is asked to follow each thread only once. The thread then leaves the translated code by a plain return,
 * and joins it again by a translated one. Both work because the stack always holds the program's true return addresses.
 */

/* Under Stalker, `transform` replaces these two. */
gboolean is_followed (void) { return FALSE; }
void leave_stalker (void) {}

/* Of several ranges that hold an address, the one that was added last counts. */
void add_range (gsize start, gsize size, guint treatment, guint offset) {
  Range *range = &tracing.ranges[tracing.range_count];

  if (tracing.range_count == MOST_RANGES) return;
  range->start = start;
  range->size = size;
  range->treatment = treatment;
  range->offset = offset;
  g_atomic_int_add ((volatile gint *) &tracing.range_count, 1);
}

static Range *range_at (gsize address) {
  Range *range = tracing.ranges + tracing.range_count;

  while (range-- != tracing.ranges) {
    if (address - range->start < range->size) return range;
  }
  return NULL;
}

/* Gives the capture a block's offset, size and bytes, so that the trace can be read without the program. */
static void describe_block (guint32 offset, gsize start, guint32 size) {
  Ring *ring = &shared.rings[tracing.blocks_ring];
  guint32 header[2], appending_for;
  Visit visit;

  header[0] = offset;
  header[1] = size;
  begin_visit (&visit);
  appending_for = shared.appending_for;
  append (ring, (const guint8 *) header, sizeof (header));
  append (ring, (const guint8 *) start, size);
  shared.appending_for = appending_for;
  end_visit (&visit);
}

static void translate_own (GumStalkerIterator *iterator, Writer *writer, Tracer *tracer, const cs_insn *instruction,
                           Range *range) {
  gsize start = instruction->address, base = range->start - range->offset, end;
  /* A store between an exclusive load and its store could make that fail for ever. */
  gboolean may_store = gum_stalker_iterator_get_memory_access (iterator) == GUM_MEMORY_ACCESS_OPEN, has_ended;

  if (may_store) put_record (writer, tracer, (follows_call (start) ? RESULT : BLOCK) | (start - base), NO_CONDITION);
  do {
    guint32 offset = (gsize) instruction->address - base;
    gint condition = condition_of (instruction);

    if (may_store && condition != NO_CONDITION) put_record (writer, tracer, SELECT | offset, condition);
    if (may_store && is_call (instruction)) put_record (writer, tracer, CALL | offset, NO_CONDITION);
    end = (gsize) instruction->address + instruction->size;
    has_ended = is_branch (instruction);
    gum_stalker_iterator_keep (iterator);
  } while (gum_stalker_iterator_next (iterator, &instruction));
  /* Stalker cuts a block in two where its memory runs out, and that place differs from run to run. */
  if (may_store && !has_ended) gum_stalker_iterator_put_callout (iterator, (GumStalkerCallout) drop_next_word, tracer, NULL);
  describe_block (start - base, start, end - start);
}

static void mark_lost (Tracer *tracer) {
  if (tracer->is_lost || tracer->is_muted) return;
  put_mark (tracer, LOST, 0);
  g_atomic_int_add (&tracing.pool->lost, 1);
  tracer->is_lost = TRUE;
}

static void mark_exit (Tracer *tracer) {
  put_mark (tracer, EXIT, 0);
  note_memory ();
}

static void on_abandoned (GumCpuContext *context, Tracer *tracer) { visit_tracer (mark_lost, tracer); }
static void on_process_end (GumCpuContext *context, Tracer *tracer) { visit_tracer (mark_exit, tracer); }

void transform (GumStalkerIterator *iterator, GumStalkerOutput *output, Tracer *tracer) {
  Writer *writer = WRITER_OF (output);
  const cs_insn *instruction;
  gsize address, treatment;
  Range *range;

  if (!gum_stalker_iterator_next (iterator, &instruction)) return;
  address = instruction->address;
  range = range_at (address);
  treatment = range ? range->treatment : FOLLOWED;
  if (tracer->join == NULL) {
    /* A thread's first block is in Frida, which has just begun to follow it. */
    put_native_jump (writer, address);
    tracer->join = CODE_POSITION (writer);
    put_followed_return (iterator, instruction);
  } else if (address == (gsize) leave_stalker) {
    put_native_return (writer);
  } else if (address == (gsize) is_followed) {
    put_result_true (writer);
    put_followed_return (iterator, instruction);
  } else if (treatment == NATIVE) {
    put_native_call (writer, tracer, address);
    put_followed_return (iterator, instruction);
  } else if (treatment == ABANDONED || treatment == EXITS) {
    gum_stalker_iterator_put_callout (iterator, (GumStalkerCallout) (treatment == EXITS ? on_process_end : on_abandoned), tracer, NULL);
    put_native_jump (writer, address);
  } else if (treatment == OWN) {
    translate_own (iterator, writer, tracer, instruction, range);
  } else {
    if (treatment == MAY_EXIT) gum_stalker_iterator_put_callout (iterator, (GumStalkerCallout) on_process_end, tracer, NULL);
    do gum_stalker_iterator_keep (iterator);
    while (gum_stalker_iterator_next (iterator, &instruction));
  }
}

static Tracer *tracer_of (Thread *thread) {
  Tracer *tracer = gum_tls_key_get_value (tracing.key);

  if (tracer != NULL && tracer->thread == thread) return tracer;
  tracer = (Tracer *) OUTSIDE (g_malloc0, sizeof (Tracer), 0, 0);
  tracer->thread = thread;
  tracer->clock = &tracing.pool->clock;
  mute (tracer);
  gum_tls_key_set_value (tracing.key, tracer);
  return tracer;
}

/* A system library may call back into the program. Stalker cannot be joined there, as it is waiting for that library. */
static gboolean is_in_callback (Tracer *tracer, Cpu *c) { return tracer->native_sp > STACK_POINTER (c); }

/*
 * The functions of the gates follow. They run with the lock held, and under Stalker if the thread is.
 * A call keeps in `saved[0]` whether it joined Stalker.
 */

gboolean open_region (Cpu *c, Thread *thread, Call *call) {
  Tracer *tracer = tracer_of (thread);

  call->saved[0] = FALSE;
  if (tracer->depth++ != 0) return TRUE;
  UNLOCK (thread);
  OUTSIDE (open_lane, tracer, STACK_POINTER (c), 0);
  if (!tracer->is_muted && tracer->join == NULL) OUTSIDE (follow_thread, tracer, 0, 0);
  LOCK (thread);
  if (tracer->is_muted) return TRUE;
  if (is_followed ()) {
    /* An exception has left the last region, and the thread has stayed under Stalker since. */
    call->saved[0] = TRUE;
  } else if (is_in_callback (tracer, c)) {
    OUTSIDE (mark_lost, tracer, 0, 0);
  } else {
    call->saved[0] = TRUE;
    tracer->join ();
  }
  return TRUE;
}

/* The region at a program's start, on Linux, lasts for as long as the process. */
gboolean open_endless_region (Cpu *c, Thread *thread, Call *call) {
  open_region (c, thread, call);
  return FALSE;
}

/* Returns whether the hook that limits the trace has just recorded this call, and has not passed over it. */
static gboolean was_recorded (Tracer *tracer) {
  Ring *ring = &shared.rings[tracing.within_ring];
  guint32 number, seen = tracer->rows_seen;

  tracer->rows_seen = ring->head;
  for (number = ring->head; number != seen && ring->head - number <= ring->mask; number--) {
    Row *row = (Row *) ((guint8 *) &shared + ring->offset + ((number - 1) & ring->mask) * ring->unit);

    if (row->thread == tracer->thread->ordinal) return TRUE;
  }
  return FALSE;
}

gboolean open_hooked_region (Cpu *c, Thread *thread, Call *call) {
  return was_recorded (tracer_of (thread)) && open_region (c, thread, call);
}

gboolean close_region (Cpu *c, Thread *thread, Call *call) {
  Tracer *tracer = tracer_of (call->owner);

  if (call->owner != thread || tracer->depth == 0 || --tracer->depth != 0) return FALSE;
  if (c != NULL && !is_followed ()) OUTSIDE (mark_lost, tracer, 0, 0);
  OUTSIDE (close_lane, tracer, call->sp, 0);
  if (call->saved[0]) leave_stalker ();
  return FALSE;
}

gboolean on_tick (Cpu *c, Thread *thread, Call *call) {
  Tracer *tracer = tracer_of (thread);

  if (tracer->is_muted) return FALSE;
  if (!is_followed ()) OUTSIDE (mark_lost, tracer, 0, 0);
  OUTSIDE (put_mark, tracer, TICK, STACK_POINTER (c));
  return FALSE;
}

/* On Windows every exception loses the thread, so each tick is followed anew. */
gboolean on_tick_and_rejoin (Cpu *c, Thread *thread, Call *call) {
  Tracer *tracer = tracer_of (thread);

  on_tick (c, thread, call);
  if (tracer->is_muted || is_followed () || is_in_callback (tracer, c)) return FALSE;
  tracer->join ();
  return TRUE;
}

gboolean leave_after_tick (Cpu *c, Thread *thread, Call *call) {
  leave_stalker ();
  return FALSE;
}

/* A forked child must not write into its parent's chunk, so it starts a lane of its own. */
void trace_fork (void) {
  Tracer *tracer = gum_tls_key_get_value (tracing.key);

  if (tracer == NULL) return;
  mute (tracer);
  tracer->chunk = NULL;
  tracer->lane = tracer->chunks_taken = 0;
  if (tracer->depth == 0 || tracer->join == NULL) return;
  OUTSIDE (open_lane, tracer, &tracer, 0);
  if (!is_followed ()) tracer->join ();
}

gsize third_argument (Cpu *c) { return ARGUMENT (c, 2); }

void prepare_tracing (Pool *pool, guint8 *scratch, gsize stub, guint blocks_ring, guint within_ring) {
  tracing.key = gum_tls_key_new ();
  tracing.pool = pool;
  tracing.bias = ((gsize) pool + POOL_HEADER) % SPAN;
  tracing.scratch = scratch + (SPAN - (gsize) scratch % SPAN) + tracing.bias;
  tracing.on_full = stub;
  tracing.blocks_ring = blocks_ring;
  tracing.within_ring = within_ring;
}

#ifdef WINDOWS
/* Called from JavaScript, this returns an address in Frida's DLL. */
gsize address_of_caller (void) { return (gsize) __builtin_return_address (0); }
#endif

/* Frida's code, and the recorder's routines that may fault or that call libraries, run outside Stalker. */
void keep_agent_native (void) {
#ifndef WINDOWS
  /* On Windows the address of a function of Frida is that of a jump in this C, so stalker.js finds Frida's code. */
  add_range ((gsize) threads.frida.base_address, threads.frida.size, NATIVE, 0);
#endif
  add_range ((gsize) keeping_floats, 1, NATIVE, 0);
  add_range ((gsize) try_lock, 1, NATIVE, 0);
  add_range (peek_range[0], peek_range[1] - peek_range[0], NATIVE, 0);
}
