/*
 * Follows a thread's stack from a hooked function to its callers. frames.js works out the shape of the frame at each
 * return address, once, and this file keeps those shapes and applies them.
 */

/* What is known of the code at a return address. frames.js has the same numbers. */
enum { NOT_A_CALLER, LAST_KNOWN, FROM_STACK_POINTER, FROM_FRAME_POINTER };
/* Stands for the offset of a frame pointer that the function has left in its register. */
enum { NOT_SAVED = 0x7fffffff };

/* The `Frame` of types.d.ts. The offsets count from the register that `kind` names. */
typedef struct {
  gint32 kind, end, return_address, frame_pointer;
} Frame;

typedef struct {
  gsize address;
  Frame frame;
} KnownFrame;

extern struct {
  volatile guint32 is_stale; /* frames.js sets it when a module is loaded or unloaded. */
  guint32 count;
  KnownFrame known[FRAME_SLOTS];
} frames;

extern void describe_frame (gsize address, Frame *frame);

/* Returns the slot that has this address, or else the empty one that it would take. */
static KnownFrame *slot_of (gsize address) {
  guint32 index = address ^ address >> 14;

  for (;; index++) {
    KnownFrame *slot = &frames.known[index & (FRAME_SLOTS - 1)];

    if (slot->address == address || slot->address == 0) return slot;
  }
}

static void forget_frames (void) {
  frames.is_stale = frames.count = 0;
  memset (frames.known, 0, sizeof (frames.known));
}

/* Call it with the lock held. It lets go of that while JavaScript runs, which may wait for other threads. */
static Frame *learn_frame (Thread *thread, gsize address) {
  KnownFrame *slot;
  Frame frame;

  frame.kind = NOT_A_CALLER;
  UNLOCK (thread);
  describe_frame (address, &frame);
  LOCK (thread);
  if (frames.count >= FRAME_SLOTS / 2) forget_frames ();
  slot = slot_of (address);
  slot->address = address;
  slot->frame = frame;
  frames.count++;
  return &slot->frame;
}

#ifdef HAVE_ARM64
/* A return address on the stack may be signed in its upper bits. */
# define UNSIGNED(address) ((address) << 16 >> 16)
# define CALLERS_STACK_POINTER(c) STACK_POINTER (c)
#else
# define UNSIGNED(address) (address)
# define CALLERS_STACK_POINTER(c) (STACK_POINTER (c) + WORD)
#endif

#if WORD == 8
# define LOAD_WORD(address, status) LOAD (address, 8, status)
#else
# define LOAD_WORD(address, status) LOAD (address, 4, status)
#endif

/* Gives `count` return addresses at a function's entry, the innermost first. Those that cannot be known are zero. */
static void find_callers (Cpu *c, Thread *thread, gsize frame_pointer, gsize *callers, guint count) {
  gsize address = RETURN_ADDRESS (c), sp = CALLERS_STACK_POINTER (c), base, pointer;
  guint32 status = 0, found;
  KnownFrame *slot;
  Frame *frame;

  for (found = 0; found != count; found++) callers[found] = 0;
  if (frames.is_stale) OUTSIDE (forget_frames, 0, 0, 0);
  for (found = 0; found != count && status == 0 && address != 0; found++) {
    address = UNSIGNED (address);
    if (IS_DETOUR (address)) {
      address = DETOUR_AT (address)->caller;
      sp += STACK_SHIFT;
    }
    slot = slot_of (address);
    frame = slot->address != 0 ? &slot->frame : (Frame *) OUTSIDE (learn_frame, thread, address, 0);
    if (frame->kind == NOT_A_CALLER) return;
    callers[found] = address;
    if (frame->kind == LAST_KNOWN) return;
    base = frame->kind == FROM_FRAME_POINTER ? frame_pointer : sp;
    /* A caller's frame lies above its callee's. */
    if (base + frame->end <= sp) return;
    sp = base + frame->end;
    address = LOAD_WORD (base + frame->return_address, &status);
    if (frame->frame_pointer != NOT_SAVED) frame_pointer = LOAD_WORD (base + frame->frame_pointer, &status);
  }
}
