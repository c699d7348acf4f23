// The C that applies one rule of a pin.

const MOST_DERIVED = 64 << 20;

/**
 * @param {Field} field
 * @param {Rule} rule
 * @param {string} call C for the number that tells this call's value from the others'.
 * @returns {string} C that fills `fresh` with a derived value, within the rule's range if it has one.
 */
function derivation(field, rule, call) {
  const range = (Process.platform === "windows" && rule.range_on_windows) || rule.range;
  if (!range) return `derive (${rule.salt}u, ${call}, fresh, length)`;
  const derive = field.type.startsWith("f") ? "derive_float" : "derive_integer";
  return `${derive} (${rule.salt}u, ${call}, ${range.low}ull, ${range.high}ull, fresh, length)`;
}

/**
 * Throws if the rule has a pointer that a 32-bit program cannot hold.
 * @param {Field} field
 * @param {Rule} rule
 */
function requireFit(field, rule) {
  if (field.kind !== "value" || field.size !== 0) return;
  const values = rule.queues.flatMap((queue) => queue.values);
  if (values.some((value) => /[^0]/.test(value.slice(2 * Process.pointerSize)))) {
    throw new Error(`a value for ${field.name} does not fit in this program's ${8 * Process.pointerSize} bits`);
  }
}

/**
 * @param {import("./expressions.js").Expressions} code
 * @param {Field} pinned
 * @param {Rule} rule
 * @returns {string} The branch of a pin that serves one rule.
 */
export function applyRule(code, pinned, rule) {
  const field = rule.whole_register ? { ...pinned, size: 0 } : pinned;
  requireFit(field, rule);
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
  // A replayed buffer must have the size that it had. Only a value that the user wrote is repeated to fill one.
  const exact = rule.any_key && field.kind !== "value";
  // Each process counts its own calls, from a start of its own, so their timing does not change their values.
  const callNumber = `(identity.hash + pinned_here[${number}])`;
  const choose =
    rule.salt === null
      ? `take (${tally}, queues_${number}, ${rule.queues.length}, ${key ?? 0}, ${+rule.any_key}, ${+exact}, fresh, length)`
      : derivation(field, rule, key ?? callNumber);
  const clock = rule.clock && ` && run_clock (queues_${number}, ${rule.clock.hold}u, ${rule.clock.tick}u, fresh, length)`;
  // Bytes past a field's limit were not recorded, so they cannot be replayed. They can be derived.
  const most = rule.salt === null || field.kind === "value" ? field.size || 8 : MOST_DERIVED;
  const applies =
    rule.caller === null
      ? "TRUE"
      : `${code.read({ op: "caller" }, field)} == ${code.read({ op: "place", index: rule.caller }, field)}`;
  const isNumber = field.kind === "value";
  // A `call` is not made with an argument that cannot be read, since the function would get 0 in its place.
  const readArguments = (hook.call?.args ?? []).map((argument) => `number = ${code.value(argument)};`);
  const isBlocked = hook.call ? "status != 0" : "fresh == NULL";
  return `if (${applies}) {
    extern Queue queues_${number}[];
    guint64 number;
    guint8 *fresh;
    gsize length;
    status = 0;
    length = ${code.length(field)};
    fresh = length > ${most} ? NULL : ${isNumber ? "(guint8 *) &number" : "g_malloc (length + 8)"};
    ${readArguments.join(" ")}
    if (${isBlocked}) ${tally}->starved++;
    else if (${choose}${clock ?? ""}) {
      if (${code.write(field)} && status == 0) row->flags |= PINNED, ${tally}->pinned++, pinned_here[${number}]++;
      else ${tally}->starved++;
    }
    ${isNumber ? "" : "g_free (fresh);"}
  }`;
}
