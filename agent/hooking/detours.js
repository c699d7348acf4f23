// Prepares the detours: the few instructions that call a hooked function for one of its callers, and see it return.
import { allocate } from "../memory.js";
import { processor } from "./code.js";
import { holds } from "./functions.js";
import { loadLibrary } from "./library_linux.js";
import { allocateDetours } from "./library_windows.js";
import { native, symbol } from "./native.js";
import { describeFrames, littleEndian } from "./unwinding.js";

const WORD = Process.pointerSize;
/** The `Detour` of detours.c. */
const [SIZE, CODE] = [256, 48];
const SLOTS = { caller: 8, target: 8 + WORD, leave: 8 + 2 * WORD };
/** A 32-bit program has little address space to spare. */
export const MOST_DETOURS = WORD === 4 ? 1 << 14 : 1 << 16;

let start = NULL;

/**
 * @param {Module} module
 * @returns {boolean} Whether it is the library that holds the detours, which is no part of the program.
 */
export const isDetourLibrary = ({ base, size }) => holds({ start: base, end: base.add(size) }, start);

/** @param {NativePointer} leave The stub that a detour calls once the function has returned. */
export function prepareDetours(leave) {
  const code = processor.detour(CODE, SLOTS);
  const template = { bytes: [...Array(CODE).fill(0), ...code.bytes], pointers: code.pointers };
  template.bytes.splice(SLOTS.leave, WORD, ...littleEndian(leave, WORD));
  const frames = describeFrames(template, { size: SIZE, code: CODE, caller: SLOTS.caller }, symbol("on_dwarf_unwind"));
  const { detours, table } =
    Process.platform === "windows"
      ? { detours: allocateDetours(MOST_DETOURS * SIZE, symbol("on_windows_unwind")), table: NULL }
      : loadLibrary(MOST_DETOURS, SIZE);
  start = detours;
  const described = [...template.bytes, ...frames, ...template.pointers, 0];
  native.prepareDetours(detours, MOST_DETOURS, table, allocate(described.length).writeByteArray(described), code.back);
}
