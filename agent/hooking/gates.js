// Hooks a place: the way into the mechanism from the rest of the agent. docs/hooks.md describes the mechanism.
import { allocate } from "../memory.js";
import { isInWindowsFolder, moduleAt } from "../places/modules.js";
import { exact } from "../x87.js";
import { emit, emitRoutines, flushCode, processor } from "./code.js";
import { MOST_DETOURS, prepareDetours } from "./detours.js";
import { isInsideFunction, stepAt } from "./flow.js";
import { link, native, symbol } from "./native.js";
import { takeControl } from "./patches.js";
import { STACK_SHIFT } from "./x86.js";

/**
 * @typedef {object} Gate What happens at a place. The functions are C, as the `Gate` of detours.c describes.
 * @property {NativePointer} enter
 * @property {NativePointer} [leave]
 * @property {NativePointer} [callback]
 * @property {NativePointer} [name] The text of the field `function`.
 * @property {boolean} [isFunction] Whether a function is known to start there. One with a `leave` must.
 * @property {boolean} [findsCallers] Whether `enter` follows the stack, which it can only from a function's start.
 * @property {(error: string) => void} [fail] Is told if the ends of some calls cannot be seen after all.
 */

const WINDOWS = Process.platform === "windows";
const MIDDLE = "it is in the middle of a function, so it has no exit: record only registers there, or hook the function";
/** By the reasons of detours.c. */
const FAILURES = [`hooks with an exit have more than ${MOST_DETOURS} callers between them: hook fewer functions`, MIDDLE];
/** The structures in which the C files keep their state, none of which is larger than this. */
const [STATES, STATE_SIZE] = [["threads", "known_pages", "traps", "detours", "stacks", "signals", "processes"], 1 << 17];

/** @type {Map<string, Gate>} By the address of their C structure. */
const gates = new Map();
let allRegisters = false;
/** @type {Record<string, NativePointer>} */
let symbols;
let isListening = false;

/**
 * @param {{hooks: number, savedWords: number}} counts How many hooks there are, and the most words that a call keeps.
 * @returns {{prelude: string, symbols: Record<string, NativePointer>}} What the mechanism's C needs in order to compile.
 */
export function provisions({ hooks, savedWords }) {
  const routines = emitRoutines();
  const peekRange = allocate(2 * Process.pointerSize).writePointer(routines.peek_1);
  peekRange.add(Process.pointerSize).writePointer(routines.peek_failed);
  symbols = {
    ...routines,
    ...Object.fromEntries(STATES.map((name) => [name, allocate(STATE_SIZE)])),
    peek_range: peekRange,
    question: emit(null, (writer) => {
      for (let room = 0; room < 16; room++) writer.putNop();
      writer.putRet();
    }),
    gate_failed: new NativeCallback(
      exact((gate, reason) => gates.get(`${gate}`)?.fail?.(FAILURES[reason])),
      "void",
      ["pointer", "uint"],
    ),
  };
  const defines = { HOOK_COUNT: Math.max(hooks, 1), SAVED_WORDS: Math.max(savedWords, 1), STACK_SHIFT };
  const lines = Object.entries(WINDOWS ? { ...defines, WINDOWS: 1 } : defines).map(([name, value]) => `#define ${name} ${value}\n`);
  return { prelude: lines.join(""), symbols };
}

/**
 * @param {NativePointer | null} near
 * @param {string} handler The name of a C function.
 * @param {Stub["then"]} then
 * @param {NativePointer} [argument]
 * @returns {NativePointer} Code that calls the handler with the registers.
 */
export function stub(near, handler, then, argument = NULL) {
  return emit(near, (writer) => processor.putStub(writer, { handler: symbol(handler), argument, then, allRegisters }));
}

/**
 * @param {CModule} compiled
 * @param {{exits: boolean, allRegisters: boolean}} needs Whether any hook has an exit, or names a register.
 */
export function startHooking(compiled, needs) {
  link(compiled);
  flushCode();
  allRegisters = needs.allRegisters;
  native.prepareThreads(Process.mainModule.base, ptr(Process.mainModule.size));
  if (needs.exits) prepareDetours(stub(null, "on_return", "return"));
}

/**
 * @param {NativePointer} address
 * @returns {boolean} Whether it lies in a library of the system, which Frida calls too, or in the agent's own code.
 */
function isUsedByFrida(address) {
  const module = moduleAt(address);
  if (!module) return true;
  if (WINDOWS) return isInWindowsFolder(module);
  return /^(libc|libm|libdl|libpthread|librt|libresolv|ld)[.-]/.test(module.name);
}

/**
 * Throws, with the reason in plain words, if the place cannot have this gate.
 * @param {NativePointer} address
 * @param {Gate} gate
 */
function requireHookable(address, gate) {
  if (!Memory.queryProtection(address).includes("x")) throw new Error("it is data, not code");
  if (!processor.small && !address.and(3).isNull()) throw new Error("it is in the middle of an instruction");
  if (!stepAt(address)) throw new Error("the bytes there are not an instruction");
  const own = WINDOWS ? [] : ["pthread_getspecific", "pthread_setspecific"];
  if (own.some((name) => Module.findGlobalExportByName(name)?.equals(address))) {
    throw new Error("the recorder needs this function to tell threads apart, so it cannot hook it");
  }
  if (gate.leave && isInsideFunction(address)) throw new Error(MIDDLE);
  if (gate.findsCallers && isInsideFunction(address)) {
    throw new Error("it is in the middle of a function, where `callers` are not known: hook the function");
  }
}

/**
 * Of several gates at one address, the one that was opened last is entered first.
 * @param {NativePointer} address
 * @param {Gate} gate
 * @returns {import("./patches.js").Patch["way"]} How the place was patched.
 */
export function openGate(address, gate) {
  requireHookable(address, gate);
  const isShared = isUsedByFrida(address);
  if (isShared && !isListening) {
    isListening = true;
    Interceptor.attach(symbols.question, /** @type {any} */ (symbol("on_question")));
    Interceptor.flush();
  }
  return takeControl(address, gate.isFunction || gate.leave !== undefined, (next) => {
    const { enter, leave = NULL, callback = NULL, name = NULL } = gate;
    const made = native.newGate(address, next, enter, leave, +isShared, callback, name);
    gates.set(`${made}`, gate);
    return stub(address, "on_enter", next, made);
  });
}

/**
 * Calls JavaScript whenever a thread of the program enters a place. Hooks do not see what that calls.
 * @param {NativePointer} address
 * @param {(registers: NativePointer) => void} callback Gets the `Cpu` of processor.h.
 * @param {boolean} [isFunction] Whether a function is known to start there.
 */
export function whenEntered(address, callback, isFunction = false) {
  const inJavaScript = new NativeCallback(exact(callback), "void", ["pointer"]);
  openGate(address, { enter: symbol("call_back"), callback: inJavaScript, isFunction });
}
