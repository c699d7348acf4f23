/* Records the hash of a buffer in place of its bytes. */

enum { HASHED_AT_ONCE = 1 << 15, LONGEST_HASH = 32 };

/* Adds memory to a hash. It is read through the kernel, so a bad pointer makes this return false and never faults. */
static gboolean hash_memory (GChecksum *hash, gsize address, gsize length) {
  while (length != 0) {
    gsize wanted = MIN (length, HASHED_AT_ONCE), got = 0;
    guint8 *bytes = gum_memory_read ((gpointer) address, wanted, &got);
    gboolean is_whole = bytes != NULL && got == wanted;

    if (is_whole) g_checksum_update (hash, bytes, wanted);
    g_free (bytes);
    if (!is_whole) return FALSE;
    address += wanted;
    length -= wanted;
  }
  return TRUE;
}

/* The hash of a part would mean nothing, so the field is unreadable unless the whole buffer can be read. */
static guint64 record_hash (Ring *ring, GChecksumType algorithm, gsize address, gsize length, guint32 *status) {
  GChecksum *hash = g_checksum_new (algorithm);
  guint8 digest[LONGEST_HASH];
  gsize size = sizeof (digest);

  if (*status == 0 && hash_memory (hash, address, length)) {
    g_checksum_get_digest (hash, digest, &size);
  } else {
    *status = UNREADABLE;
    size = 0;
  }
  g_checksum_free (hash);
  return append_field (ring, digest, size);
}
