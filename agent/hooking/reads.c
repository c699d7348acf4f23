/*
 * Reads the program's memory without harm from a bad pointer.
 *
 * The kernel is asked about each page once. After that the page is read directly, and if it has gone since, the fault
 * is caught. On Linux a thread can block that signal, so there the calls that take pages away also make them unknown.
 */

enum { UNREADABLE = 1 };
enum { PAGE_BITS = 12, PAGE_MASK = (1 << PAGE_BITS) - 1, KNOWN_PAGES = 1 << 14 };

/* The last address of each page that is known to be readable, so that zero stands for none. */
extern gsize known_pages[KNOWN_PAGES];

#define KNOWN_PAGE(address) known_pages[(address) >> PAGE_BITS & (KNOWN_PAGES - 1)]

static gboolean kernel_reads (gsize address, gsize size, void *value) {
  gsize got = 0;
  guint8 *bytes = gum_memory_read ((gpointer) address, size, &got);
  gboolean is_whole = bytes != NULL && got == size;

  if (is_whole) memcpy (value, bytes, size);
  g_free (bytes);
  return is_whole;
}

static guint64 load_slowly (gsize address, gsize size, guint32 *status) {
  guint64 value = 0;

  if (*status == 0 && (gboolean) OUTSIDE (kernel_reads, address, size, &value)) KNOWN_PAGE (address) = address | PAGE_MASK;
  else *status = UNREADABLE;
  return value;
}

/* Reads 1, 2, 4 or 8 bytes, or sets `status`. The function that uses it has a `gsize pointer` for it. */
#define LOAD(address, size, status) \
  (pointer = (address), \
   *(status) == 0 && KNOWN_PAGE (pointer) == ((pointer + (size - 1)) | PAGE_MASK) \
     ? (guint64) peek_##size (pointer, status) \
     : load_slowly (pointer, size, status))

static void forget_pages (gsize start, gsize size) {
  gsize count = MIN ((size >> PAGE_BITS) + 2, KNOWN_PAGES);

  for (; count != 0; count--, start += 1 << PAGE_BITS) KNOWN_PAGE (start) = 0;
}

/* The handler of the stubs at `munmap`, `mremap` and `mprotect`. */
gboolean on_remap (Cpu *c) {
  forget_pages (ARGUMENT (c, 0), ARGUMENT (c, 1));
  return FALSE;
}

/* The handler of the stub at `sbrk`, by which the heap shrinks. */
gboolean on_heap_change (Cpu *c) {
  if ((gssize) ARGUMENT (c, 0) < 0) forget_pages (0, (gsize) -1);
  return FALSE;
}

/* If a fault is that of a direct read, makes the read fail and returns true. */
static gboolean recover (gsize *pc) {
  if (*pc < peek_range[0] || *pc >= peek_range[1]) return FALSE;
  forget_pages (0, (gsize) -1);
  *pc = peek_range[1];
  return TRUE;
}
