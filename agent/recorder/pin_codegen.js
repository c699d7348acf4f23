// Writes the C that applies one rule of a pin.

/** The size of the largest buffer that is filled with derived bytes, or with a constant. */
const MOST_FILLED = 64 << 20;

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
  const number = code.rules.indexOf(rule);
  const tally = `(&tallies[${number}])`;
  const choose = choice(code, field, rule, number);
  const isNumber = field.kind === "value";
  // Bytes past a field's limit were not recorded, so they cannot be replayed. They can be derived, or repeat a constant.
  const isConstant = !rule.any_key && rule.queues.every((queue) => queue.repeat);
  const fillsAnySize = !isNumber && (rule.salt !== null || isConstant);
  const most = fillsAnySize ? MOST_FILLED : field.size || 8;
  let applies = "TRUE";
  if (rule.caller !== null) {
    applies = `${code.read({ op: "caller" }, field)} == ${code.read({ op: "place", index: rule.caller }, field)}`;
  }
  // A `call` is not made with an argument that cannot be read, since the function would get 0 in its place.
  const { call } = code.hook;
  const readArguments = (call?.args ?? []).map((argument) => `number = ${code.value(argument)};`);
  const isBlocked = call ? "status != 0" : "fresh == NULL";
  // A constant that a run may do without leaves a huge buffer alone, such as a block that is fresh from the system.
  if (fillsAnySize && isConstant && rule.optional) applies += ` && ${code.length(field)} <= ${most}`;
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
    else if (${choose}) {
      if (${code.write(field)} && status == 0) row->flags |= PINNED, ${tally}->pinned++, pinned_here[${number}]++;
      else ${tally}->starved++;
    }
    ${isNumber ? "" : "g_free (fresh);"}
  }`;
}

/**
 * @param {import("./expressions.js").Expressions} code
 * @param {Field} field
 * @param {Rule} rule
 * @param {number} number The rule's number among those of all hooks.
 * @returns {string} C that fills `fresh` with this call's value, and is true if the rule has one for it.
 */
function choice(code, field, rule, number) {
  const key = keyOf(code, rule);
  let choose;
  if (rule.salt === null) {
    // A replayed buffer must have the size that it had. Only a value that the user wrote is repeated to fill one.
    const exact = rule.any_key && field.kind !== "value";
    const queues = `queues_${number}, ${rule.queues.length}`;
    choose = `take (&tallies[${number}], ${queues}, ${key ?? 0}, ${Number(rule.any_key)}, ${Number(exact)}, fresh, length)`;
  } else {
    // Each process counts its own calls, from a start of its own, so their timing does not change their values.
    choose = derivation(field, rule, key ?? `(identity.hash + pinned_here[${number}])`);
  }
  if (rule.clock) choose += ` && run_clock (queues_${number}, ${rule.clock.hold}u, ${rule.clock.tick}u, fresh, length)`;
  return choose;
}

/**
 * @param {import("./expressions.js").Expressions} code
 * @param {Rule} rule
 * @returns {string | null} C for the field that the rule goes `by`, if it has one.
 */
function keyOf(code, rule) {
  const isKey = (/** @type {Field} */ field) => field.name === rule.by;
  const atEntry = code.hook.entry.fields.find(isKey);
  if (!atEntry) {
    const atExit = code.hook.exit?.fields.find(isKey);
    return atExit ? code.value(atExit) : null;
  }
  // The whole value is worked out at the entry, and is saved if the pin comes at the exit.
  const pinIsAtExit = code.atExit;
  code.atExit = false;
  const key = code.value(atEntry);
  code.atExit = pinIsAtExit;
  return code.fromEntry(key);
}
