// The C that applies one rule of a pin.

const MOST_DERIVED = 64 << 20;

/**
 * @param {import("./expressions.js").Expressions} code
 * @param {Field} field
 * @param {Rule} rule
 * @returns {string} The branch of a pin that serves one rule.
 */
export function applyRule(code, field, rule) {
  const { hook, rules } = code;
  const number = rules.indexOf(rule);
  const tally = `(&tallies[${number}])`;
  const named = (/** @type {Field} */ each) => each.name === rule.by;
  const [early, late] = [hook.entry.fields.find(named), hook.exit?.fields.find(named)];
  let key = late ? code.value(late) : null;
  if (early) {
    const atExit = code.atExit;
    code.atExit = false;
    key = code.value(early);
    code.atExit = atExit;
    key = code.fromEntry(key);
  }
  const choose =
    rule.salt === null
      ? `take (${tally}, queues_${number}, ${rule.queues.length}, ${key ?? 0}, ${+rule.any_key}, fresh, length)`
      : `derive (${rule.salt}u, ${key ?? `${tally}->pinned`}, fresh, length)`;
  const clock = rule.clock && ` && run_clock (queues_${number}, ${rule.clock.hold}u, ${rule.clock.tick}u, fresh, length)`;
  // Bytes past a field's limit were not recorded, so they cannot be replayed. They can be derived.
  const most = rule.salt === null || field.kind === "value" ? field.size || 8 : MOST_DERIVED;
  const applies =
    rule.caller === null
      ? "TRUE"
      : `${code.read({ op: "caller" }, field)} == ${code.read({ op: "place", index: rule.caller }, field)}`;
  return `if (${applies}) {
    extern Queue queues_${number}[];
    guint8 *fresh;
    gsize length;
    status = 0;
    length = ${code.length(field)};
    fresh = length > ${most} ? NULL : g_malloc (length + 8);
    if (fresh == NULL) ${tally}->starved++;
    else if (${choose}${clock ?? ""}) {
      if (${code.write(field)} && status == 0) row->flags |= PINNED, ${tally}->pinned++;
      else ${tally}->starved++;
    }
    g_free (fresh);
  }`;
}
