// Reads the shape of a stack frame from the unwinding table of a 64-bit Windows module.
import { windowsFunction } from "../hooking/functions.js";

const RBP = 5;
const IS_CHAINED = 4;
const [PUSH, ALLOCATE_LARGE, ALLOCATE_SMALL, SET_FRAME_POINTER, SAVE, SAVE_FAR, EPILOGUE] = [0, 1, 2, 3, 4, 5, 6];
const [SAVE_VECTOR, SAVE_VECTOR_FAR] = [8, 9];
/** How many slots of two bytes each operation takes. An `ALLOCATE_LARGE` whose detail is 1 takes one more. */
const SLOTS = new Map([
  [PUSH, 1],
  [ALLOCATE_LARGE, 2],
  [ALLOCATE_SMALL, 1],
  [SET_FRAME_POINTER, 1],
  [SAVE, 2],
  [SAVE_FAR, 3],
  [EPILOGUE, 1],
  [SAVE_VECTOR, 2],
  [SAVE_VECTOR_FAR, 3],
]);

/**
 * Undoes a prologue, from its last step to its first. Throws at a step that a `Frame` cannot describe.
 * @param {Frame} frame Its `returnAddress` follows the stack pointer upwards.
 * @param {NativePointer} info An `UNWIND_INFO`.
 * @param {number} reached How many bytes of the function have run.
 */
function undoPrologue(frame, info, reached) {
  const frameRegister = info.add(3).readU8() & 15;
  if (frameRegister !== 0 && frameRegister !== RBP) throw new Error("the frame pointer is not rbp");
  // Where the fixed part of the frame starts, counted from the frame pointer if there is one.
  const bottom = frameRegister === RBP ? -16 * (info.add(3).readU8() >> 4) : 0;
  for (let slot = 0; slot < info.add(2).readU8(); ) {
    const code = info.add(4 + 2 * slot);
    const [operation, detail] = [code.add(1).readU8() & 15, code.add(1).readU8() >> 4];
    const slots = SLOTS.get(operation);
    if (!slots) throw new Error("the frame is that of an interrupt");
    slot += operation === ALLOCATE_LARGE ? slots + detail : slots;
    if (code.readU8() > reached) continue;
    const isFar = operation === SAVE_FAR || (operation === ALLOCATE_LARGE && detail === 1);
    const operand = () => (isFar ? code.add(2).readU32() : 8 * code.add(2).readU16());
    if (operation === PUSH) {
      if (detail === RBP) frame.framePointer = frame.returnAddress;
      frame.returnAddress += 8;
    } else if (operation === ALLOCATE_SMALL) {
      frame.returnAddress += 8 * (detail + 1);
    } else if (operation === ALLOCATE_LARGE) {
      frame.returnAddress += operand();
    } else if (operation === SET_FRAME_POINTER) {
      frame.base = "frame pointer";
      frame.returnAddress = bottom;
    } else if ((operation === SAVE || operation === SAVE_FAR) && detail === RBP) {
      frame.framePointer = bottom + operand();
    }
  }
}

/**
 * @param {NativePointer} address A return address.
 * @returns {Frame | null}
 */
export function x64WindowsFrame(address) {
  const found = windowsFunction(address.sub(1));
  if (!found) return null;
  const { base, start, unwinding } = found;
  /** @type {Frame} */
  const frame = { base: "stack pointer", end: 0, returnAddress: 0, framePointer: null };
  let info = unwinding;
  undoPrologue(frame, info, address.sub(start).toUInt32());
  // A part of a function refers to the part that leads to it, whose whole prologue has run.
  while ((info.readU8() >> 3) & IS_CHAINED) {
    const earlier = info.add(4 + 2 * ((info.add(2).readU8() + 1) & ~1));
    info = base.add(earlier.add(8).readU32());
    undoPrologue(frame, info, Infinity);
  }
  frame.end = frame.returnAddress + 8;
  return frame;
}
