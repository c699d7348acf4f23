// Reads the code around a place, to learn how control can reach the bytes that a patch would overwrite.
import { areNear, processor } from "./code.js";
import { holds, listedFunction, surroundings } from "./functions.js";
import { native } from "./native.js";

/** @typedef {import("./functions.js").Span} Span */

/** How far from a place branches into it are looked for. */
const SEARCHED = 1 << 16;
const MOST_FOUND = 256;
/** Decoding x86 from the middle of an instruction falls into step well within this many bytes. */
const RUN_UP = processor.small ? 96 : 16;

/**
 * @param {Step} step
 * @returns {boolean} Whether control never goes on to the next instruction.
 */
export const ends = ({ kind }) => kind === "jump" || kind === "stop";

/**
 * @param {NativePointer} address
 * @returns {Step | null} Null if the bytes there are no instruction.
 */
export function stepAt(address) {
  try {
    return processor.decode(address);
  } catch {
    return null;
  }
}

/**
 * @param {NativePointer} address
 * @param {number} before
 * @param {number} after
 * @returns {Span} That many bytes on each side of the address, or as many as can be read.
 */
function around(address, before, after) {
  const { start, end } = surroundings(address);
  return {
    start: areNear(start, address, before) ? start : address.sub(before),
    end: areNear(end, address, after) ? end : address.add(after),
  };
}

/**
 * @param {Span} span
 * @returns {Step[]} The instructions that start in it, read straight through. What is no instruction is skipped.
 */
function stepsIn({ start, end }) {
  const steps = [];
  for (let address = start; address.compare(end) < 0; ) {
    const step = stepAt(address);
    if (step) steps.push(step);
    address = step?.next ?? address.add(1);
  }
  return steps;
}

/**
 * @param {NativePointer} address
 * @returns {Step[]} The instructions that lead up to the address.
 */
const stepsBefore = (address) => stepsIn(around(address, RUN_UP, 0));

/**
 * @param {Span} span
 * @param {Span} searched
 * @param {boolean} withCalls Whether calls and pointers count too.
 * @returns {NativePointer[]} Where bytes look like a branch into the span, in ascending order.
 */
function suspects(span, searched, withCalls) {
  const found = Memory.alloc(MOST_FOUND * Process.pointerSize);
  const count = native.findBranches(searched.start, searched.end, span.start, span.end, +withCalls, found, MOST_FOUND);
  const sources = Array.from({ length: count }, (_, index) => found.add(index * Process.pointerSize).readPointer());
  return sources.sort((one, other) => one.compare(other));
}

/**
 * @param {Span} span
 * @returns {NativePointer[]} The branches and calls that go into the span, and the entries of jump tables that do.
 */
export function waysInto(span) {
  return suspects(span, around(span.start, SEARCHED, SEARCHED), true).filter((source) => {
    if (Process.pointerSize === 4 && holds(span, source.readPointer())) return true;
    // The opcode may follow a prefix.
    const step = stepsBefore(source.add(1)).at(-1);
    return step?.target && holds(span, step.target);
  });
}

/**
 * @param {NativePointer} address
 * @returns {boolean} Whether the code before the address runs on into it.
 */
function isFallenInto(address) {
  const steps = stepsBefore(address);
  if (!steps.at(-1)?.next.equals(address)) return false;
  const last = steps.reverse().find((step) => step.kind !== "filler" || step.address.readU8() === processor.small?.trap);
  // A function may end with a call that never returns.
  return last !== undefined && ["plain", "branch"].includes(last.kind);
}

/**
 * @param {NativePointer} address
 * @returns {boolean} Whether the address is certainly not where a function starts.
 */
export function isInsideFunction(address) {
  const listed = listedFunction(address);
  return listed !== null && !listed.start.equals(address) && isFallenInto(address);
}

/**
 * @param {NativePointer} address
 * @returns {boolean} Whether a function starts there, by the tables or else by the look of the code before it.
 */
export function startsFunction(address) {
  const listed = listedFunction(address);
  if (listed) return listed.start.equals(address);
  const isJumpedOver = stepsBefore(address).some(
    ({ kind, target }) => kind === "jump" && target && target.compare(address) > 0 && areNear(target, address, RUN_UP),
  );
  const followsJump = stepsBefore(address).at(-1)?.kind === "jump";
  return !isFallenInto(address) && !(followsJump && isJumpedOver);
}

/**
 * @param {Step} jump
 * @param {NativePointer} following The code after it.
 * @returns {boolean} Whether it jumps over the body of a loop to the loop's test, and not over other functions.
 */
export function entersLoop({ kind, target }, following) {
  if (kind !== "jump" || !target || target.compare(following) <= 0 || !areNear(target, following, SEARCHED)) return false;
  const sources = waysInto({ start: following, end: following.add(1) });
  return sources.some((source) => source.compare(target) >= 0 && stepAt(source)?.kind === "branch");
}

/**
 * @param {Step} step
 * @returns {NativePointer | null} The table of a 32-bit `switch`, which Visual C++ puts right behind the function.
 */
function jumpTable({ kind, address, next }) {
  const isSwitch = Process.pointerSize === 4 && kind === "stop" && address.readU16() === 0x24ff && next.equals(address.add(7));
  return isSwitch && areNear(address, address.add(3).readPointer(), SEARCHED) ? address.add(3).readPointer() : null;
}

/**
 * Where no table has a function, it ends at the first return or jump that none of its branches passes.
 * @param {Span} span From the start of a function on.
 * @returns {Step[]} The instructions in it that belong to the function.
 */
function stepsOfFunction({ start, end }) {
  /** @type {Step[]} */
  const steps = [];
  let furthest = start;
  for (let step = stepAt(start); step && step.address.compare(end) < 0; step = stepAt(step.next)) {
    steps.push(step);
    let ahead = step.kind === "branch" ? step.target : jumpTable(step);
    if (ends(step)) {
      let following = stepAt(step.next);
      // Traps pad between functions, and no-ops also before a loop.
      if (!following || following.address.readU8() === processor.small?.trap) break;
      while (following?.kind === "filler" && isPadding(following)) following = stepAt(following.next);
      if (following && furthest.compare(step.next) < 0 && entersLoop(step, following.address)) ahead = step.target;
    }
    if (ahead && ahead.compare(furthest) > 0) furthest = ahead;
    if (ends(step) && furthest.compare(step.next) < 0) break;
  }
  return steps;
}

/**
 * @param {NativePointer} start Of a function.
 * @returns {Step[]} Its instructions up to the last that loops back to its start. Empty if none does.
 */
export function loopingPart(start) {
  const listed = listedFunction(start);
  const searched = listed ? { start, end: listed.end } : around(start, 0, SEARCHED);
  const last = suspects({ start, end: start.add(1) }, searched, false).at(-1);
  if (!last) return [];
  const span = { start, end: last.add(1) };
  const steps = listed?.start.equals(start) ? stepsIn(span) : stepsOfFunction(span);
  return steps.slice(0, steps.map((step) => loopsTo(start, step)).lastIndexOf(true) + 1);
}

/**
 * @param {NativePointer} start
 * @param {Step} step
 * @returns {boolean}
 */
export const loopsTo = (start, { kind, target }) => kind !== "call" && target !== null && target.equals(start);

/**
 * @param {Step} step
 * @returns {boolean} Whether an instruction that follows a return or a jump only fills the room up to the next code.
 */
export function isPadding({ kind, address }) {
  // A function may start with no-ops, and then at a round address.
  return kind === "filler" && (address.readU8() === processor.small?.trap || !address.and(15).isNull());
}

/**
 * @param {NativePointer} address
 * @param {number} distance
 * @returns {Span[]} The stretches of padding that start at most that far from the address.
 */
export function paddingNear(address, distance) {
  const behind = stepsIn(around(address, distance + RUN_UP, 0));
  /** @type {Span[]} */
  const found = [];
  /** @type {NativePointer | null} Where padding would start or go on. */
  let dead = null;
  for (const step of [...behind, ...stepsIn(around(address, 0, distance + processor.jumpSize))]) {
    if (dead?.equals(step.address) && isPadding(step)) {
      const last = found.at(-1);
      if (last?.end.equals(step.address)) last.end = step.next;
      else found.push({ start: step.address, end: step.next });
      dead = step.next;
    } else {
      dead = ends(step) ? step.next : null;
    }
  }
  return found.filter(({ start }) => areNear(start, address, distance));
}
