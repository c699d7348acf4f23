// Writes each hook's recorder as straight-line C: TinyCC does not optimise, so nothing is left to decide per call.

import { Expressions } from "./expressions.js";
import { applyRule } from "./pin_codegen.js";

/**
 * @param {number | null} index
 * @returns {string}
 */
const ring = (index) => `(&shared.rings[${index}])`;

/**
 * @param {Expressions} code
 * @param {Field} field
 * @param {number} column
 * @returns {string}
 */
function recordField(code, field, column) {
  let value = code.value(field);
  if (field.kind === "walk") {
    value = `record_walk (${field.ring}, ${code.read(field.expr, field)}, &status)`;
  } else if (field.kind !== "value") {
    const from = `${code.read(field.expr, field)}, ${code.length(field)}`;
    value = `record_bytes (${ring(field.ring)}, ${from}, ${field.size}, ${+(field.kind === "string")}, &status)`;
  }
  const store = `row->fields[${column}] = ${value};`;
  return value.includes("&status") ? `status = 0; ${store} row->flags |= status << ${2 * column};` : store;
}

/**
 * `observed` is read before the pin, and every other field after it: so `used` is what the program really got.
 * @param {Expressions} code
 * @param {Phase} phase
 * @returns {string}
 */
function recordPhase(code, phase) {
  const lines = phase.fields.map((field, column) => recordField(code, field, column));
  const pin = code.hook.pin;
  const pinned = phase.fields.find((field) => field.name === pin?.field);
  if (pin && pinned && pin.rules.length > 0) {
    const column = phase.fields.findIndex((field) => field.name === "observed");
    const rules = pin.rules.map((rule) => applyRule(code, pinned, rule)).join(" else ");
    // There is nothing to replace behind a null pointer, as in time(NULL).
    lines.unshift(...lines.splice(column, 1), `if (!(row->flags & UNREADABLE << ${2 * column})) { ${rules} }`);
  }
  return lines.join("\n  ");
}

/**
 * @param {Hook} hook
 * @param {number} number
 * @param {Rule[]} rules Those of all hooks.
 * @returns {string} The functions `enter_NUMBER` and, if the hook has an exit, `leave_NUMBER`.
 */
export function hookSource(hook, number, rules) {
  const code = new Expressions(hook, rules);
  const entry = recordPhase(code, hook.entry);
  code.atExit = true;
  const link = code.fromEntry(`${ring(hook.entry.ring)}->head`);
  const exit = hook.exit && recordPhase(code, hook.exit);
  const saved = `guint64 *saved = gum_invocation_context_get_listener_invocation_data (ic, ${8 * code.saved.length});`;

  /** @type {(name: string, phase: Phase, link: string, body: string) => string} */
  const define = (name, phase, link, body) => `
void ${name}_${number} (GumInvocationContext *ic) {
  GumCpuContext *c = ic->cpu_context;
  guint32 status;
  guint64 pair;
  ${hook.exit ? saved : ""}
  Row *row = begin_row (${ring(phase.ring)});
  row->link = ${link};
  ${body}
  END_ROW (${ring(phase.ring)}, ${phase === hook.entry ? "seq" : "exits"});
}`;
  const caller = "(gsize) gum_invocation_context_get_return_address (ic)";
  if (!hook.exit) return define("enter", hook.entry, caller, entry);
  const save = code.saved.map((value, slot) => `${value.includes("&status") ? "status = 0; " : ""}saved[${slot}] = ${value};`);
  return define("enter", hook.entry, caller, [entry, ...save].join("\n  ")) + define("leave", hook.exit, link, exit ?? "");
}
