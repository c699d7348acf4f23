// Writes each hook's recorder as straight-line C: TinyCC does not optimise, so nothing is left to decide per call.

import { FRAME_POINTER } from "../frames/frames.js";
import { Expressions } from "./expressions.js";
import { applyRule } from "./pin_codegen.js";

/** The functions that a hook may call without `OUTSIDE`, by the rule in hooking/threads.c, and the keywords like them. */
const INSIDE = new Set(["BEGIN_ROW", "END_ROW", "LOAD", "take", "derive", "find_callers", "if", "else", "return"]);

/**
 * @param {number | null} index
 * @returns {string}
 */
const ring = (index) => `(&shared.rings[${index}])`;

/** @type {NativePointer} */
let shared;

/** @param {NativePointer} memory The `Shared` of recorder.c, whose rings the hooks will write. */
export function useRings(memory) {
  shared = memory;
}

/**
 * @param {Phase} phase
 * @returns {string} The C that starts a row of the phase.
 */
function beginRow({ ring: index }) {
  const [RING_SIZE, MASK] = [64, 12];
  const [mask, unit, offset] = [0, 4, 8].map((at) => shared.add(RING_SIZE * (1 + index) + MASK + at).readU32());
  return `BEGIN_ROW (shared.rings[${index}], ${mask}u, ${unit}u, ${offset}u, thread);`;
}

/**
 * Returns the C that stores one field in its column of the row, with its status if reading it can fail.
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
  } else if (field.expr.op === "function") {
    const name = code.read(field.expr, field);
    value = `append_field (${ring(field.ring)}, (const guint8 *) ${name}, strlen (${name}))`;
  } else if (field.kind === "hash") {
    const from = `${code.read(field.expr, field)}, ${code.length(field)}`;
    value = `record_hash (${ring(field.ring)}, G_CHECKSUM_${field.type.toUpperCase()}, ${from}, &status)`;
  } else if (field.kind !== "value") {
    const from = `${code.read(field.expr, field)}, ${code.length(field)}`;
    value = `record_bytes (${ring(field.ring)}, ${from}, ${field.size}, ${Number(field.kind === "string")}, &status)`;
  }
  const store = `row->fields[${column}] = ${value};`;
  return value.includes("&status") ? `status = 0; ${store} row->flags |= status << ${2 * column};` : store;
}

/**
 * Returns the C that stores a phase's fields, and applies its pin.
 * `observed` is read before the pin, and every other field after it, so `used` is what the program really got.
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
    const [observed] = lines.splice(column, 1);
    lines.unshift(observed, `if (!(row->flags & UNREADABLE << ${2 * column})) { ${rules} }`);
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
  const conditions = [];
  if (within) {
    const region = hooks.findIndex(({ name }) => name === within);
    conditions.push(`thread->depths[${region}] == 0`);
  }
  for (const [left, right] of only ?? []) {
    conditions.push(`(status = 0, ${code.value(left)} != ${code.value(right)} || status)`);
  }
  return conditions;
}

/**
 * Returns the C that makes a hook's `call`.
 * The lock is released meanwhile, since the function may take long or be waited for by other threads.
 * @param {Expressions} code
 * @param {number} number
 * @param {Action} call
 * @returns {string}
 */
function action(code, number, call) {
  const values = call.args.map((argument) => `(gsize) ${code.value(argument)}`);
  return `if (row->flags & PINNED) {
    gsize words[] = { ${[...values, 0].join(", ")} };
    UNLOCK (thread);
    act (${number}, places[${call.function}], words);
    LOCK (thread);
  }`;
}

/** @type {(count: number) => string} */
const findCallers = (count) => `gsize callers[${count}]; find_callers (c, thread, ${FRAME_POINTER}, callers, ${count});`;

/**
 * @param {Expressions} code
 * @param {number} number
 * @param {Phase} phase
 * @param {string} link
 * @returns {(extra: string) => string} The C that writes the phase's row, with `extra` before the row ends.
 */
function row(code, number, phase, link) {
  const { hook } = code;
  const fields = recordPhase(code, phase);
  const remember = phase.fields.flatMap(({ latest, untyped }, column) =>
    latest === undefined ? [] : `latest[${latest}] = ${untyped ? "(guint32) " : ""}row->fields[${column}];`,
  );
  const acts = hook.call && phase.fields.some(({ expr }) => expr.op === "given");
  const act = acts ? action(code, number, /** @type {Action} */ (hook.call)) : "";
  // Finding callers may let go of the lock, so it comes before the row begins.
  const callers = hook.callers && phase === hook.entry ? findCallers(hook.callers) : "";
  return (extra) => `
  ${callers}
  ${beginRow(phase)}
  row->link = ${link};
  ${fields} ${remember.join(" ")} ${extra}
  END_ROW (shared.rings[${phase.ring}], ${phase === hook.entry ? "seq" : "exits"});
  ${act}`;
}

/**
 * A call that is left has no registers to read. Numbers in memory are still read, since a ledger needs its counters.
 * @param {Expressions} code
 * @param {Phase} phase
 * @param {string} link
 * @returns {string} The C that writes the exit row of a call that was left without returning.
 */
function leftRow(code, phase, link) {
  const lines = phase.fields.map((field, column) => {
    const store = `row->fields[${column}] = `;
    const mark = (/** @type {string} */ status) => `row->flags |= (${status}) << ${2 * column};`;
    if (field.kind !== "value") return `${store}${ring(field.ring)}->written; ${mark("UNREADABLE")}`;
    const value = code.value(field);
    if (field.expr.op !== "load" || /\bc->|is_random/.test(value)) return `${store}0; ${mark("UNREADABLE")}`;
    return `status = call->is_late; ${store}${value}; ${mark("status ? UNREADABLE : READ_AS_LEFT")}`;
  });
  return `
  ${beginRow(phase)}
  row->link = ${link};
  row->flags = LEFT;
  ${lines.join("\n  ")}
  END_ROW (shared.rings[${phase.ring}], exits);`;
}

/**
 * @param {string} name
 * @param {string} text
 * @returns {string} A C function of a gate. One that calls anything else first saves the floats and the last error.
 */
function define(name, text) {
  const parameters = "(Cpu *c, Thread *thread, Call *call)";
  const body = `{
  guint64 pair${text.includes("given") ? ", given = 0" : ""};
  guint32 status, head;
  gsize pointer;
  Row *row;
  ${text}
}`;
  const staysInside = [...text.matchAll(/(\w+) \(/g)].every(([, called]) => INSIDE.has(called));
  if (staysInside) return `\ngboolean ${name} ${parameters} ${body}`;
  return `
static gboolean outside_${name} ${parameters} ${body}
gboolean ${name} ${parameters} { return OUTSIDE (outside_${name}, c, thread, call); }`;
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
  if (hook.watchpoint || hook.from_script) return "";
  const offset = words.get(hook.at) ?? 0;
  const code = new Expressions(hook, rules, offset);
  const skip = filters(code, hooks).join(" || ");
  const entryRow = row(code, number, hook.entry, "call->caller");
  if (!hook.exit) {
    const guard = skip ? `if (${skip}) return FALSE;` : "";
    return define(`enter_${number}`, `${guard} ${entryRow("")} return FALSE;`);
  }

  code.atExit = true;
  const link = code.fromEntry("head");
  const exitRow = row(code, number, hook.exit, link)("");
  const left = leftRow(code, hook.exit, link);
  const save = code.saved.map((value) => `${value.includes("&status") ? "status = 0; " : ""}${code.fromEntry(value)} = ${value};`);
  words.set(hook.at, offset + save.length);
  const enter = [];
  const leave = [];
  if (skip) {
    // An exit learns from the saved number of the entry's row that the entry was skipped.
    enter.push(`if (${skip}) { ${link} = SKIPPED; return FALSE; }`);
    leave.push(`if (${link} == SKIPPED) return FALSE;`);
  }
  enter.push(entryRow(save.join(" ")));
  if (hooks.some(({ within }) => within === hook.name)) {
    enter.push(`thread->depths[${number}]++;`);
    leave.push(`call->owner->depths[${number}]--;`);
  }
  enter.push("return TRUE;");
  leave.push("if (call->is_inherited) return FALSE;", `if (c) { ${exitRow} } else { ${left} }`, "return FALSE;");
  return define(`enter_${number}`, enter.join("\n  ")) + define(`leave_${number}`, leave.join("\n  "));
}

/**
 * @param {Hook[]} hooks
 * @param {number} place
 * @returns {{source: string, enter?: string, leave?: string}} The functions of the gate that the place's hooks share.
 */
export function gateFunctions(hooks, place) {
  const here = [...hooks.keys()].filter((number) => hooks[number].at === place && !hooks[number].watchpoint);
  const enter = callAll("enter", here, place);
  const leave = callAll("leave", here.filter((number) => hooks[number].exit), place);
  return { source: enter.source + leave.source, enter: enter.name, leave: leave.name };
}

/**
 * @param {"enter" | "leave"} phase
 * @param {number[]} numbers The hooks at the place that have this phase.
 * @param {number} place
 * @returns {{name?: string, source: string}} One C function that runs them all. A single hook needs no new one.
 */
function callAll(phase, numbers, place) {
  const parts = numbers.map((number) => `${phase}_${number}`);
  if (parts.length < 2) return { name: parts[0], source: "" };
  const name = `${phase}_all_${place}`;
  const calls = parts.map((part) => `any |= ${part} (c, thread, call);`).join(" ");
  return { name, source: `\ngboolean ${name} (Cpu *c, Thread *thread, Call *call) { gboolean any = FALSE; ${calls} return any; }` };
}
