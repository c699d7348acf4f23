// Reads memory that may be anything, without the program noticing. Addresses are plain numbers.

import { system } from "../memory.js";

export const POINTER = Process.pointerSize;
export const NOTHING = new Uint8Array(0);

/**
 * @param {Uint8Array} bytes
 * @param {number} at
 * @returns {number} The pointer or count there. NaN, which fails every comparison, if it can be neither.
 */
export function word(bytes, at) {
  const low = (bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16)) + bytes[at + 3] * 2 ** 24;
  if (POINTER === 4) return low;
  return bytes[at + 7] === 0 && bytes[at + 6] === 0 ? low + (bytes[at + 4] | (bytes[at + 5] << 8)) * 2 ** 32 : NaN;
}

/** @type {((...values: any[]) => number) | undefined} */
let query;
const region = Memory.alloc(48);

/**
 * A guard page is armed only until its first touch, and a stack that loses its guard can no longer grow.
 * @param {number} address
 * @param {number} size
 * @returns {number} How many of these bytes lie before the first guard page.
 */
function unguarded(address, size) {
  if (Process.platform !== "windows") return size;
  const PAGE_GUARD = 0x100;
  query ??= system("VirtualQuery", "int", ["pointer", "pointer", "size_t"]);
  let end = address;
  while (end < address + size && query(ptr(end), region, 48) !== 0) {
    if (region.add(4 * POINTER + 4).readU32() & PAGE_GUARD) break;
    end = Number(region.readPointer()) + Number(region.add(3 * POINTER).readPointer());
  }
  return Math.min(size, end - address);
}

/**
 * @param {number} address
 * @param {number} size
 * @returns {Uint8Array} As much as can be read. It goes through the kernel, so nothing faults.
 */
export function read(address, size) {
  const safe = address > 0 && address + size <= 2 ** (8 * POINTER) ? unguarded(address, size) : 0;
  try {
    return safe > 0 ? new Uint8Array(/** @type {ArrayBuffer} */ (ptr(address).readVolatile(safe))) : NOTHING;
  } catch {
    return NOTHING;
  }
}
