// Tells frames.c the shape of the stack frame at a return address, or that it cannot be known.
import { allocate } from "../memory.js";
import { listedModuleAt } from "../places/modules.js";
import { exact } from "../x87.js";
import { dwarfFrame } from "./dwarf.js";
import { x64WindowsFrame } from "./x64_windows.js";
import { followsCall, x86WindowsFrame } from "./x86_windows.js";

/** As in frames.c. */
const [NOT_A_CALLER, LAST_KNOWN, FROM_STACK_POINTER, FROM_FRAME_POINTER] = [0, 1, 2, 3];
const NOT_SAVED = 0x7fffffff;
const [HEADER_SIZE, SLOT_SIZE] = [8, 24];
export const FRAME_SLOTS = 1 << 15;

/** The register that may point to a function's frame, as C over the `Cpu` of processor.h. */
export const FRAME_POINTER = { arm64: "c->fp", x64: "c->rbp", ia32: "c->ebp" }[/** @type {string} */ (Process.arch)];

const IS_X86_WINDOWS = Process.platform === "windows" && Process.pointerSize === 4;

/** @type {NativePointer} The `frames` of frames.c. */
let frames;

/** Call it when a module has come or gone, since an address may then mean something else. */
export function forgetFrames() {
  frames.writeU32(1);
}

/**
 * @param {Module} module
 * @param {NativePointer} address
 * @returns {Frame | null}
 */
function frameAt(module, address) {
  try {
    if (Process.platform !== "windows") return dwarfFrame(module, address);
    return IS_X86_WINDOWS ? x86WindowsFrame(module, address) : x64WindowsFrame(address);
  } catch {
    return null; // The module's tables or its code cannot be read.
  }
}

/**
 * @param {NativePointer} address
 * @returns {number[]} The `Frame` of frames.c.
 */
function describe(address) {
  const module = listedModuleAt(address);
  if (!module || (IS_X86_WINDOWS && !followsCall(address))) return [NOT_A_CALLER];
  const frame = frameAt(module, address);
  if (!frame) return [LAST_KNOWN];
  const kind = frame.base === "frame pointer" ? FROM_FRAME_POINTER : FROM_STACK_POINTER;
  return [kind, frame.end, frame.returnAddress, frame.framePointer ?? NOT_SAVED];
}

/**
 * @param {boolean} isNeeded Whether any hook records more callers than one.
 * @returns {Record<string, NativePointer>} What frames.c links to.
 */
export function frameSymbols(isNeeded) {
  frames = allocate(isNeeded ? HEADER_SIZE + FRAME_SLOTS * SLOT_SIZE : HEADER_SIZE);
  /** @type {(address: NativePointer, frame: NativePointer) => void} */
  const write = (address, frame) => describe(address).forEach((value, index) => frame.add(4 * index).writeS32(value));
  return { frames, describe_frame: new NativeCallback(exact(write), "void", ["pointer", "pointer"]) };
}
