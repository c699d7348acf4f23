// Turns a field's expression into C that reads it, or that replaces what it names.

import { argument, register, result } from "./conventions.js";

/**
 * @param {number} size 0 stands for a pointer.
 * @param {boolean} [signed]
 * @returns {string}
 */
export function cType(size, signed = false) {
  return `g${signed ? "" : "u"}int${8 * (size || Process.pointerSize)}`;
}

/**
 * @param {Field} field
 * @returns {string} The C type of its constants and sums. A 64-bit value stays whole in a 32-bit program too.
 */
function wordType(field) {
  return field.kind === "value" && field.size === 8 ? "guint64" : "gsize";
}

/** @returns {NativePointer} Where the kernel has put 16 random bytes for the loader. */
function loaderRandom() {
  const AT_RANDOM = 25;
  if (Process.platform !== "linux") throw new Error("only Linux has loader_random");
  return new NativeFunction(Module.getGlobalExportByName("getauxval"), "pointer", ["ulong"])(AT_RANDOM);
}

/** Compiles the expressions of one hook. What its exit needs from its entry is collected in `saved`. */
export class Expressions {
  /**
   * @param {Hook} hook
   * @param {Rule[]} rules Those of all hooks.
   * @param {number} firstSaved Where its words start among those that a call keeps from entry to exit.
   */
  constructor(hook, rules, firstSaved) {
    this.firstSaved = firstSaved;
    this.hook = hook;
    this.rules = rules;
    this.atExit = false;
    /** @type {string[]} */
    this.saved = [];
  }

  /**
   * Returns C for the value that `code` had at the entry. At the exit, that is a word which the entry saves.
   * @param {string} code
   * @returns {string}
   */
  fromEntry(code) {
    if (!this.atExit) return code;
    if (!this.saved.includes(code)) this.saved.push(code);
    return `call->saved[${this.firstSaved + this.saved.indexOf(code)}]`;
  }

  /**
   * @param {Expr} expr
   * @param {Field} field
   * @returns {string} C that sets `status` if it meets a bad pointer.
   */
  read(expr, field) {
    switch (expr.op) {
      case "arg": {
        const whole = field.kind === "value" && expr === field.expr;
        if (whole && field.type.startsWith("f") && Process.pointerSize === 8) {
          throw new Error(`${Process.arch} passes floats in registers: name one, such as xmm0 or d0`);
        }
        return this.fromEntry(argument(this.hook.convention, expr.index, whole ? field.size : 0));
      }
      case "this":
        return this.fromEntry(argument(this.hook.convention, -1, 0));
      case "caller":
        return "call->caller";
      case "outer_caller":
        return `callers[${expr.index}]`;
      case "function":
        return "call->gate->name";
      case "is_random":
        return `is_random (${this.read(expr.descriptor, field)})`;
      case "loader_random":
        return `(gsize) ${loaderRandom()}`;
      case "given":
        return "given";
      case "latest":
        return `latest[${expr.index}]`;
      case "ret": {
        const [low, high] = result(field);
        return high ? `(((guint32 *) &pair)[0] = ${low}, ((guint32 *) &pair)[1] = ${high}, pair)` : low;
      }
      case "register":
        return register(expr.name);
      case "number":
        if (wordType(field) === "gsize" && BigInt(expr.value) >> BigInt(8 * Process.pointerSize)) {
          throw new Error(`${expr.value} does not fit in this program's ${8 * Process.pointerSize} bits`);
        }
        return `(${wordType(field)}) ${expr.value}`;
      case "place":
        return `places[${expr.index}]`;
      case "load": {
        const address = this.read(expr.address, { ...field, size: 0 });
        return `(${cType(expr.size, expr.signed)}) LOAD ((gsize) ${address}, ${expr.size || Process.pointerSize}, &status)`;
      }
      default: {
        const type = wordType(field);
        return `((${type}) ${this.read(expr.left, field)} ${expr.op} (${type}) ${this.read(expr.right, field)})`;
      }
    }
  }

  /**
   * Returns C for a number field, cut to its width.
   * @param {Field} field
   * @returns {string}
   */
  value(field) {
    return `(${cType(field.size)}) ${this.read(field.expr, field)}`;
  }

  /**
   * @param {Field} field
   * @returns {string} How many bytes it holds.
   */
  length(field) {
    return field.length ? this.read(field.length, field) : `${field.size || Process.pointerSize}`;
  }

  /**
   * @param {Field} field
   * @returns {string} C that puts the `length` bytes at `fresh` in its place, and is true if that worked.
   */
  write(field) {
    const expr = field.expr;
    let address = null;
    if (field.kind !== "value") address = expr;
    else if (expr.op === "load") address = expr.address;
    if (address) {
      return `(length == 0 || gum_memory_write ((gpointer) (gsize) ${this.read(address, { ...field, size: 0 })}, fresh, length))`;
    }
    const targets = expr.op === "ret" ? result(field) : [this.read(expr, field)];
    const type = targets.length === 2 ? "guint32" : cType(field.size, field.type.startsWith("i"));
    return `(${targets.map((target, half) => `${target} = ((${type} *) fresh)[${half}]`).join(", ")}, TRUE)`;
  }
}
