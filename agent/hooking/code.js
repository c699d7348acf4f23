// Executable memory for the code that hooks generate, and the processor that it is written for.
import { arm64 } from "./arm64.js";
import { isLinked, native } from "./native.js";
import { x86 } from "./x86.js";

/** @type {Processor<any>} */
export const processor = Process.arch === "arm64" ? arm64 : x86;

const ARENA_SIZE = 1 << 16;
/** No piece of generated code is larger. */
const MOST_BYTES = 4096;

/** @type {{base: NativePointer, size: number, used: number, flushed: number}[]} */
const arenas = [];

/**
 * @param {NativePointer} one
 * @param {NativePointer} other
 * @param {number} distance
 * @returns {boolean} Whether the two addresses are at most that far apart.
 */
export function areNear(one, other, distance) {
  return (one.compare(other) < 0 ? other.sub(one) : one.sub(other)).compare(distance) <= 0;
}

/**
 * @param {NativePointer | null} near
 * @returns {(typeof arenas)[number]} Memory with room for more code, which a jump from `near` reaches.
 */
function arenaFor(near) {
  const maxDistance = processor.reach - 2 * ARENA_SIZE;
  const anywhere = near === null || Process.pointerSize === 4;
  const found = arenas.find(
    ({ base, size, used }) => used + MOST_BYTES <= size && (anywhere || areNear(base, near, maxDistance + ARENA_SIZE)),
  );
  if (found) return found;
  // Among hundreds of libraries, the only free memory may be the small gaps that their alignment leaves.
  for (let size = ARENA_SIZE; size >= Math.max(MOST_BYTES, Process.pageSize); size /= 2) {
    let base;
    try {
      base = anywhere ? Memory.alloc(size) : Memory.alloc(size, { near, maxDistance });
    } catch {
      continue;
    }
    Memory.protect(base, size, "rwx");
    arenas.push({ base, size, used: 0, flushed: 0 });
    return arenas[arenas.length - 1];
  }
  throw new Error("there is no free memory near enough to it for the hook's code");
}

/** Makes the processor see all the code that has been written. What is written before the recorder is compiled waits. */
export function flushCode() {
  for (const arena of arenas.filter(({ used, flushed }) => used > flushed)) {
    native.flushCode(arena.base.add(arena.flushed), arena.used - arena.flushed);
    arena.flushed = arena.used;
  }
}

/**
 * @param {NativePointer | null} near An address that must be able to jump to the code, and the code back to it.
 * @param {(writer: any) => void} write Gets the processor's writer.
 * @returns {NativePointer} The new code.
 */
export function emit(near, write) {
  const arena = arenaFor(near);
  const start = arena.base.add(arena.used);
  const writer = processor.writer(start);
  write(writer);
  writer.flush();
  arena.used += (writer.offset + 15) & ~15;
  writer.dispose();
  if (isLinked()) flushCode();
  return start;
}

/** @returns {Record<string, NativePointer>} The routines that processor.h declares, side by side in their order. */
export function emitRoutines() {
  /** @type {Record<string, NativePointer>} */
  const addresses = {};
  emit(null, (writer) => {
    for (const [name, write] of Object.entries(processor.routines)) {
      addresses[name] = writer.pc;
      write(writer);
    }
  });
  return addresses;
}
