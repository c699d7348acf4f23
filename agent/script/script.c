/* Records the events of the user's own script. */

/* One field, as values.js lays it out. If it has a ring, `value` is the address of `length` bytes. */
typedef struct {
  guint64 value;
  guint32 ring, length;
} ScriptField;

void record_script_event (guint index, gsize caller, const ScriptField *fields, guint count) {
  Ring *ring = &shared.rings[index];
  guint32 head, column;
  Visit visit;
  Row *row;

  begin_visit (&visit);
  /* The script may have hooked a function that the recorder calls. Those calls are not the program's. */
  if (visit.thread->is_fridas ? !visit.had_lock : !visit.was_busy) {
    BEGIN_ROW ((*ring), ring->mask, ring->unit, ring->offset, visit.thread);
    row->link = true_caller (caller);
    for (column = 0; column != count; column++) {
      const ScriptField *field = &fields[column];
      guint64 value = field->value;

      if (field->ring != 0) value = append_field (&shared.rings[field->ring], (const guint8 *) (gsize) value, field->length);
      row->fields[column] = value;
    }
    END_ROW ((*ring), seq);
  }
  end_visit (&visit);
}
