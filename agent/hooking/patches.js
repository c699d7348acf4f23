// Takes control at an address: moves the instructions there aside, and puts a jump or a trap in their place.
import { areNear, emit, processor } from "./code.js";
import { ends, entersLoop, isPadding, loopingPart, loopsTo, paddingNear, startsFunction, stepAt, waysInto } from "./flow.js";
import { holds } from "./functions.js";
import { native } from "./native.js";

/** @typedef {import("./functions.js").Span} Span */

/**
 * @typedef {object} Patch
 * @property {Step[]} steps The instructions that it moves.
 * @property {"jump" | "short jump" | "trap"} way
 * @property {NativePointer} [island] The padding in which a short jump finds a full one.
 */

/** A loop that comes back into a patch is moved whole, if it is no longer than this. */
const MOST_MOVED = 128;
/** The most bytes that Frida's `Interceptor` overwrites. */
export const FRIDAS_PATCH_SIZE = 16;

/** @type {Map<string, {patch: Patch, leadsTo: NativePointer}>} By address. */
const applied = new Map();
/** @type {Span[]} The bytes that no longer run where they are. */
let taken = [];
/** @type {NativePointer[]} What must stay reachable: the places of hooks, and where moved branches go. */
let entrances = [];
/** @type {{address: NativePointer, bytes: Uint8Array}[]} What each patch has overwritten, the latest first. */
let overwritten = [];
/** @type {Map<string, NativePointer> | null} By the address of each patch, if the probe has a script. */
let listenerRooms = null;
/** @type {(patched: {address: NativePointer, island?: NativePointer, moved: NativePointer}) => void} */
let onPatch = () => {};

/** @param {typeof onPatch} watcher Is told of each address that is patched from now on, and where its code has moved. */
export function watchPatches(watcher) {
  onPatch = watcher;
}

/** @type {(steps: Step[]) => Span} */
const spanOf = (steps) => ({ start: steps[0].address, end: steps[steps.length - 1].next });
/** @type {(span: Span) => boolean} */
export const isTaken = ({ start, end }) => taken.some((other) => other.start.compare(end) < 0 && start.compare(other.end) < 0);
/** @type {(span: Span) => boolean} */
const hasEntrance = (span) => entrances.some((address) => holds(span, address));

/**
 * Keeps other patches from covering these addresses.
 * @param {NativePointer[]} addresses
 */
export function reserve(addresses) {
  entrances.push(...addresses);
}

/**
 * Forgets the patches in a module that has been unloaded.
 * @param {Span} span
 */
export function forget(span) {
  for (const [address, { patch }] of applied) {
    if (!holds(span, ptr(address))) continue;
    applied.delete(address);
    listenerRooms?.delete(address);
    if (patch.way === "trap") native.setTrap(ptr(address), NULL);
  }
  taken = taken.filter(({ start }) => !holds(span, start));
  entrances = entrances.filter((address) => !holds(span, address));
  overwritten = overwritten.filter(({ address }) => !holds(span, address));
}

/**
 * @param {Span} span
 * @param {number} spare How many zeros to put after the copy.
 * @returns {NativePointer} A copy of this code as it was before any patch.
 */
export function copyUnpatched(span, spare) {
  const size = span.end.sub(span.start).toUInt32();
  const copy = Memory.alloc(size + spare);
  Memory.copy(copy, span.start, size);
  for (const { address, bytes } of overwritten) {
    if (!areNear(address, span.start, size + bytes.length)) continue;
    bytes.forEach((byte, index) => {
      if (holds(span, address.add(index))) copy.add(address.add(index).sub(span.start)).writeU8(byte);
    });
  }
  return copy;
}

/** From now on, each patch goes back to its place's code through a few idle instructions, which Frida may overwrite. */
export function leaveRoomForListeners() {
  listenerRooms = new Map();
}

/**
 * @param {NativePointer} address
 * @returns {NativePointer | undefined} Those instructions, if a patch is at this address.
 */
export const listenerRoomAt = (address) => listenerRooms?.get(`${address}`);

/**
 * @param {NativePointer} address Of a patch.
 * @param {NativePointer} moved Its instructions.
 * @returns {NativePointer} Where its hooks go on.
 */
function throughListenerRoom(address, moved) {
  if (!listenerRooms) return moved;
  const room = emit(address, (writer) => {
    while (writer.offset < FRIDAS_PATCH_SIZE) writer.putNop();
    processor.putJump(writer, moved);
  });
  listenerRooms.set(`${address}`, room);
  return room;
}

/**
 * @param {Step[]} steps
 * @param {Step} following Comes after a return or a jump, so it may be another function's.
 * @returns {boolean} Whether it is padding, or part of the same function.
 */
function belongs(steps, following) {
  const { address } = following;
  if (isPadding(following) || steps.some(({ kind, target }) => kind === "branch" && target?.equals(address))) return true;
  return entersLoop(steps.filter(ends).slice(-1)[0], address);
}

/**
 * @param {Span} span
 * @returns {Step[] | null} The instructions that cover it, or null if they cannot be moved together.
 */
function stepsCovering({ start, end }) {
  /** @type {Step[]} */
  const steps = [];
  let isDead = false;
  for (let address = start; address.compare(end) < 0; address = steps[steps.length - 1].next) {
    const step = stepAt(address);
    // A call returns to the original code, so it can only be the last.
    if (!step || steps.at(-1)?.kind === "call" || (isDead && !belongs(steps, step))) return null;
    isDead = ends(step) || (isDead && isPadding(step));
    steps.push(step);
  }
  return steps;
}

/**
 * @param {Span} span
 * @returns {Step[] | null} Instructions that cover it, and that control enters only at the first. Null if there are none.
 */
function movable(span) {
  const steps = stepsCovering(span);
  if (!steps) return null;
  const moved = spanOf(steps);
  const inside = { start: steps[0].next, end: moved.end };
  if (isTaken(moved) || hasEntrance(inside)) return null;
  if (steps.length === 1) return steps;
  const intruders = waysInto(inside).filter((source) => !holds(moved, source));
  if (intruders.length === 0) return steps;
  const isShortLoop = intruders.every((source) => holds({ start: span.start, end: span.start.add(MOST_MOVED) }, source));
  return isShortLoop ? movable({ start: span.start, end: intruders[intruders.length - 1].add(1) }) : null;
}

/**
 * @param {NativePointer} start
 * @param {NativePointer} through An address that the moved instructions must include.
 * @returns {Patch | null}
 */
function byJump(start, through) {
  const end = areNear(start, through, processor.jumpSize - 1) ? start.add(processor.jumpSize) : through.add(1);
  const steps = movable({ start, end });
  return steps && { steps, way: "jump" };
}

/**
 * @param {NativePointer} start
 * @returns {Patch | null}
 */
function byShortJump(start) {
  const { small, jumpSize } = processor;
  const steps = small && movable({ start, end: start.add(small.jumpSize) });
  if (!steps) return null;
  const island = paddingNear(start, small.reach - small.jumpSize).find((padding) => {
    const used = { start: padding.start, end: padding.start.add(jumpSize) };
    const isFree = !isTaken(used) && !hasEntrance(used) && !holds(spanOf(steps), used.start);
    return used.end.compare(padding.end) <= 0 && isFree && waysInto(used).length === 0;
  });
  return island ? { steps, way: "short jump", island: island.start } : null;
}

/**
 * @param {NativePointer} start
 * @returns {Patch} A patch for an address that has no room for a jump.
 */
function smallPatch(start) {
  const patch = byShortJump(start);
  if (patch) return patch;
  const step = stepAt(start);
  if (!step) throw new Error("the bytes there are not an instruction");
  if (!processor.small || isTaken(spanOf([step]))) throw new Error("it lies in the instructions that another hook has moved");
  return { steps: [step], way: "trap" };
}

/**
 * @param {Step[]} steps
 * @param {(step: Step) => Destination | null} redirect Gives a branch another destination.
 * @returns {NativePointer} A copy of the instructions, which then goes on behind the originals.
 */
function moveAside(steps, redirect) {
  const { start, end } = spanOf(steps);
  /** @type {(step: Step) => Destination | null} */
  const destination = (step) => {
    const { target } = step;
    const hasMoved = target && steps.slice(1).some(({ address }) => address.equals(target));
    const to = redirect(step) ?? (hasMoved ? `${target}` : target);
    if (to instanceof NativePointer) entrances.push(to);
    return to;
  };
  return emit(start, (writer) => {
    for (const step of steps) {
      writer.putLabel(`${step.address}`);
      processor.move(writer, step, destination(step));
    }
    processor.putJump(writer, end);
  });
}

/**
 * @param {NativePointer} address
 * @param {number[]} bytes
 */
function overwrite(address, bytes) {
  overwritten.unshift({ address, bytes: Uint8Array.from(bytes, (_, index) => address.add(index).readU8()) });
  Memory.patchCode(address, bytes.length, (code) => void code.writeByteArray(bytes));
}

/**
 * @param {Patch} patch
 * @param {NativePointer} to
 */
function apply(patch, to) {
  const { steps, way, island } = patch;
  const { start } = spanOf(steps);
  const { small, jumpSize } = processor;
  let bytes = processor.jump(start, to, jumpSize);
  if (small && island) {
    overwrite(island, processor.jump(island, to, jumpSize));
    taken.push({ start: island, end: island.add(jumpSize) });
    bytes = processor.jump(start, island, small.jumpSize);
  } else if (small && way === "trap") {
    if (!native.setTrap(start, to)) throw new Error("it has no room for a jump, and too many other places have none");
    bytes = [small.trap];
  }
  // Half an instruction would mislead whoever decodes this code later.
  while (small && !steps.some(({ next }) => next.equals(start.add(bytes.length)))) bytes.push(small.trap);
  overwrite(start, bytes);
  taken.push(spanOf(steps));
  applied.set(`${start}`, { patch, leadsTo: to });
}

/**
 * Sends a branch that loops back to the start of a function to the moved start, so that it is not taken for a call.
 * @param {Step[]} steps The branch, and the few instructions before it.
 * @param {NativePointer} start
 * @param {NativePointer} movedStart
 * @returns {Patch["way"]}
 */
function redirectLoop(steps, start, movedStart) {
  const branch = steps[steps.length - 1].address;
  let patch = null;
  for (const { address } of [...steps].reverse()) patch ??= byJump(address, branch);
  patch ??= smallPatch(branch);
  apply(patch, moveAside(patch.steps, (step) => (loopsTo(start, step) ? movedStart : null)));
  return patch.way;
}

/**
 * An address can be taken several times. The code that took it last then runs first.
 * @param {NativePointer} address
 * @param {boolean} isFunction Whether a function is known to start there.
 * @param {(next: NativePointer) => NativePointer} build Writes code near the address that ends by going to `next`.
 * @returns {Patch["way"]} The slowest way that was needed.
 */
export function takeControl(address, isFunction, build) {
  const earlier = applied.get(`${address}`);
  if (earlier) {
    apply(earlier.patch, build(earlier.leadsTo));
    return earlier.patch.way;
  }
  let body = loopingPart(address);
  // In the middle of a function, each turn of a loop does enter the place.
  if (body.length > 0 && !isFunction && !startsFunction(address)) body = [];
  const loops = body.filter((step) => loopsTo(address, step));
  const short = loops.filter((step) => areNear(step.address, address, MOST_MOVED)).at(-1);
  const patch = (short && byJump(address, short.address)) ?? byJump(address, address) ?? smallPatch(address);
  const moved = moveAside(patch.steps, (step) => (loops.length > 0 && loopsTo(address, step) ? `${address}` : null));
  onPatch({ address, island: patch.island, moved });
  apply(patch, build(throughListenerRoom(address, moved)));
  let { way } = patch;
  for (const loop of loops) {
    if (isTaken(spanOf([loop]))) continue;
    const lead = body.slice(0, body.indexOf(loop) + 1).slice(-processor.jumpSize);
    if (redirectLoop(lead, address, moved) === "trap") way = "trap";
  }
  return way;
}
