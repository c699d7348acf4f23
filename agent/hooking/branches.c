/* Searches code for bytes that look like a branch into a span. flow.js then decodes the few that it finds. */

#ifdef HAVE_ARM64

guint find_branches (guint32 *from, guint32 *to, gsize start, gsize end, gboolean with_calls, gsize *found, guint most) {
  guint count = 0;

  for (; from < to && count != most; from++) {
    gint32 word = *from, offset;

    if ((word & 0x1c000000) != 0x14000000) continue;
    if ((word & 0x7c000000) == 0x14000000 && (word >= 0 || with_calls)) offset = word << 6 >> 6;
    else if ((word & 0x7e000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) offset = word << 8 >> 13;
    else if ((word & 0x7e000000) == 0x36000000) offset = word << 13 >> 18;
    else continue;
    if ((gsize) (from + offset) - start < end - start) found[count++] = (gsize) from;
  }
  return count;
}

#else

/* `with_calls` also finds the entries of a 32-bit jump table. */
guint find_branches (guint8 *from, guint8 *to, gsize start, gsize end, gboolean with_calls, gsize *found, guint most) {
  gsize size = end - start;
  guint count = 0;
  guint8 *at;

  for (at = MAX (from, (guint8 *) start - 130); at + 2 <= to && at < (guint8 *) end + 130 && count != most; at++) {
    gboolean is_short = (*at & 0xf0) == 0x70 || (*at & 0xfc) == 0xe0 || *at == 0xeb;

    if (is_short && (gsize) (at + 2 + (gint8) at[1]) - start < size) found[count++] = (gsize) at;
  }
  for (at = from + 1; at + 4 <= to && count != most; at++) {
    if ((gsize) (at + 4 + *(gint32 *) at) - start < size) {
      if (at[-1] == 0xe9 || (at[-1] == 0xe8 && with_calls)) found[count++] = (gsize) (at - 1);
      else if ((at[-1] & 0xf0) == 0x80 && at - 1 != from && at[-2] == 0x0f) found[count++] = (gsize) (at - 2);
    }
# if WORD == 4
    else if (*(gsize *) at - start < size && with_calls) found[count++] = (gsize) at;
# endif
  }
  return count;
}

#endif
