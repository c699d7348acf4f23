// Writes each hook's recorder as straight-line C: TinyCC does not optimise, so nothing is left to decide per call.

import { Expressions } from "./expressions.js";
import { applyRule } from "./pin_codegen.js";

/** What Frida keeps for a listener from entry to exit. */
const MOST_WORDS = 128;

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
  // A field with no type is 32 bits, but only its user knows whether the rest means anything. So that is kept too.
  let value = field.untyped ? `(guint64) ${code.read(field.expr, field)}` : code.value(field);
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
 * @param {Expressions} code
 * @param {Hook[]} hooks
 * @returns {string[]} The conditions under which a call is not recorded.
 */
function filters(code, hooks) {
  const { within, only } = code.hook;
  const region = hooks.findIndex(({ name }) => name === within);
  return [
    ...(within ? [`gum_tls_key_get_value (regions[${region}]) == NULL`] : []),
    ...(only ?? []).map(([left, right]) => `(status = 0, ${code.value(left)} != ${code.value(right)} || status)`),
  ];
}

/**
 * Runs once the lock is free, since the function may itself take long or be waited for by other threads.
 * @param {Expressions} code
 * @param {number} number
 * @param {Action} call
 * @returns {string}
 */
function action(code, number, call) {
  const values = call.args.map((argument) => `(gsize) ${code.value(argument)}`);
  return `if (acting) {
    gsize words[] = { ${[...values, 0].join(", ")} };
    act (${number}, places[${call.function}], words);
  }`;
}

/**
 * @param {Hook[]} hooks
 * @param {number} number
 * @param {Rule[]} rules Those of all hooks.
 * @param {Map<number, number>} words How many the hooks so far keep from entry to exit, for each place.
 * @returns {string} The functions `enter_NUMBER` and, if the hook has an exit, `leave_NUMBER`.
 */
export function hookSource(hooks, number, rules, words) {
  const hook = hooks[number];
  if (hook.watchpoint) return "";
  const code = new Expressions(hook, rules);
  const skip = filters(code, hooks).join(" || ");
  const region = hooks.some(({ within }) => within === hook.name);

  /** @type {(phase: Phase, link: string, step: string) => (extra: string) => string} */
  const body = (phase, link, step) => {
    const fields = recordPhase(code, phase);
    const remember = phase.fields.flatMap(({ latest, untyped }, column) =>
      latest === undefined ? [] : `latest[${latest}] = ${untyped ? "(guint32) " : ""}row->fields[${column}];`,
    );
    const call = phase.fields.some(({ expr }) => expr.op === "given") && hook.call;
    const act = call ? action(code, number, call) : "";
    return (extra) => `
  row = begin_row (${ring(phase.ring)});
  row->link = ${link};
  ${fields} ${remember.join(" ")} ${extra}
  ${call ? "acting = row->flags & PINNED;" : ""}
  END_ROW (${ring(phase.ring)}, ${phase === hook.entry ? "seq" : "exits"});
  ${region ? `gum_tls_key_set_value (regions[${number}], (guint8 *) gum_tls_key_get_value (regions[${number}]) ${step} 1);` : ""}
  ${act}`;
  };
  const enter = body(hook.entry, "caller", "+");
  code.atExit = true;
  const leave = hook.exit && body(hook.exit, code.fromEntry(`${ring(hook.entry.ring)}->head`), "-");
  const save = code.saved.map((value, slot) => `${value.includes("&status") ? "status = 0; " : ""}saved[${slot}] = ${value};`);
  const offset = words.get(hook.at) ?? 0;
  const end = offset + save.length;
  if (end > MOST_WORDS) throw new Error("the hooks at this place keep too many values from entry to exit");
  words.set(hook.at, end);

  /** @type {(name: string, text: string) => string} */
  const define = (name, text) => `
void ${name}_${number} (GumInvocationContext *ic) {
  GumCpuContext *c = ic->cpu_context;
  Row *row;
  guint32 status, acting;
  guint64 pair${hook.call ? ", given = 0" : ""};
  ${leave ? `guint64 *saved = (guint64 *) gum_invocation_context_get_listener_invocation_data (ic, ${8 * end}) + ${offset};` : ""}
  ${text}
}`;
  // An exit learns from its first saved value, the entry's row, that the entry was skipped.
  const first = `gsize caller = (gsize) gum_invocation_context_get_return_address (ic);
  ${skip ? `if (${skip}) { ${leave ? "saved[0] = SKIPPED;" : ""} return; }` : ""}`;
  if (!leave) return define("enter", first + enter(""));
  return define("enter", first + enter(save.join(" "))) + define("leave", (skip && "if (saved[0] == SKIPPED) return;") + leave(""));
}

/**
 * Frida has room for two listeners on a function and writes past it for a third, so the hooks at a place share one.
 * @param {Hook[]} hooks
 * @param {number} place
 * @returns {{source: string, enter?: string, leave?: string}} The functions of that listener.
 */
export function listener(hooks, place) {
  const here = [...hooks.keys()].filter((number) => hooks[number].at === place && !hooks[number].watchpoint);
  let source = "";
  /** @type {(name: string, numbers: number[]) => string | undefined} */
  const all = (name, numbers) => {
    const parts = numbers.map((number) => `${name}_${number}`);
    if (parts.length < 2) return parts[0];
    source += `\nvoid ${name}_all_${place} (GumInvocationContext *ic) { ${parts.join(" (ic); ")} (ic); }`;
    return `${name}_all_${place}`;
  };
  const [enter, leave] = [all("enter", here), all("leave", here.filter((number) => hooks[number].exit))];
  return { source, enter, leave };
}
