// Finds the shape of a stack frame on 32-bit Windows, which has no unwinding tables.
//
// Following `ebp` blindly would skip each function that keeps no frame pointer, or read its data as a caller. So `ebp`
// is followed only where the function's own code shows that it points to the frame.
import { stepAt } from "../hooking/flow.js";
import { holds } from "../hooking/functions.js";
import { copyUnpatched } from "../hooking/patches.js";

/** @typedef {import("../hooking/functions.js").Span} Span */

/** How far from a return address its function is read, in bytes. */
const REACH = 1 << 15;
const MOST_INSTRUCTIONS = 10000;
/** How many of the prologues before an address may be that of its function. */
const MOST_PROLOGUES = 3;
/** `push ebp; mov ebp, esp`, in both of its encodings. */
const PROLOGUES = ["55 8b ec", "55 89 e5"];
const [PROLOGUE_SIZE, LONGEST_CALL, LONGEST_INSTRUCTION] = [3, 7, 15];
/** @type {Frame} */
const STANDARD_FRAME = { base: "frame pointer", end: 8, returnAddress: 4, framePointer: 0 };

/**
 * @param {NativePointer} address
 * @returns {boolean} Whether the bytes before it are a call, as they are before any return address.
 */
export function followsCall(address) {
  if (!Memory.queryProtection(address.sub(LONGEST_CALL)).includes("x")) return false;
  const copy = copyUnpatched({ start: address.sub(LONGEST_CALL), end: address }, LONGEST_INSTRUCTION);
  for (let offset = 0; offset < LONGEST_CALL; offset++) {
    const step = stepAt(copy.add(offset));
    if (step?.kind === "call" && step.next.equals(copy.add(LONGEST_CALL))) return true;
  }
  return false;
}

/**
 * @param {Step} step
 * @returns {"leaves the frame" | "changes ebp" | "returns" | null}
 */
function effectOf({ address }) {
  const instruction = /** @type {X86Instruction} */ (Instruction.parse(address));
  const text = `${instruction}`;
  if (text === "leave" || text === "mov esp, ebp") return "leaves the frame";
  if (instruction.regsAccessed.written.some((name) => ["ebp", "bp"].includes(name))) return "changes ebp";
  return /\bret\b/.test(text) ? "returns" : null;
}

/**
 * Follows every path from an address for as long as `ebp` keeps its value.
 * @param {Span} code
 * @param {NativePointer} start
 * @returns {{reached: Set<string>, effects: Set<ReturnType<typeof effectOf>>}} The addresses, and what ended the paths.
 */
function explore(code, start) {
  const [reached, effects] = [new Set(), new Set()];
  const waiting = [start];
  while (waiting.length > 0 && reached.size < MOST_INSTRUCTIONS) {
    const address = /** @type {NativePointer} */ (waiting.pop());
    if (!holds(code, address) || reached.has(`${address}`)) continue;
    reached.add(`${address}`);
    const step = stepAt(address);
    // `int3` follows a call that never returns.
    if (!step || address.readU8() === 0xcc) continue;
    const effect = effectOf(step);
    if (effect) {
      effects.add(effect);
      continue;
    }
    if (step.target && step.kind !== "call") waiting.push(step.target);
    if (step.kind !== "jump" && step.kind !== "stop") waiting.push(step.next);
  }
  return { reached, effects };
}

/**
 * @param {Span} code
 * @param {NativePointer} address
 * @returns {boolean} Whether a path leads from a standard prologue to the address and leaves `ebp` alone.
 */
function isReachedFromPrologue(code, address) {
  const size = address.sub(code.start).toInt32();
  const prologues = PROLOGUES.flatMap((pattern) => Memory.scanSync(code.start, size, pattern));
  const nearest = prologues.sort((one, other) => other.address.compare(one.address)).slice(0, MOST_PROLOGUES);
  return nearest.some((prologue) => explore(code, prologue.address.add(PROLOGUE_SIZE)).reached.has(`${address}`));
}

/**
 * @param {Module} module
 * @param {NativePointer} address A return address.
 * @returns {Frame | null}
 */
export function x86WindowsFrame(module, address) {
  const offset = address.sub(module.base).toUInt32();
  const [before, after] = [Math.min(offset, REACH), Math.min(module.size - offset, REACH)];
  // The prologue of a hooked function has been overwritten, so a copy is read.
  const copy = copyUnpatched({ start: address.sub(before), end: address.add(after) }, LONGEST_INSTRUCTION);
  const [code, inCopy] = [{ start: copy, end: copy.add(before + after) }, copy.add(before)];
  const { effects } = explore(code, inCopy);
  // A function that returns with `ebp` as it is here has its caller's `ebp`.
  if (effects.has("returns")) return null;
  return effects.has("leaves the frame") || isReachedFromPrologue(code, inCopy) ? STANDARD_FRAME : null;
}
