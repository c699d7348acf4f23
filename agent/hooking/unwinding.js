// Describes a detour to the unwinders that read DWARF, so that C++ exceptions pass through it.
//
// A detour has no stack of its own, but unwinders tell frames apart by their stack pointers. So it is described as two
// frames. The first only moves the stack pointer by a byte. The second, now unlike any real frame, has the personality
// routine that learns of the unwinding, and gives the caller its true stack pointer and address.
import { processor } from "./code.js";

const WORD = Process.pointerSize;
const [DEF_CFA, DEF_CFA_EXPRESSION, EXPRESSION, VAL_EXPRESSION] = [0x0c, 0x0f, 0x10, 0x16];
const [OP_ADDR, OP_BREG0, MINUS_ONE] = [0x03, 0x70, 0x7f];

/** @type {(value: NativePointer, size: number) => number[]} */
export const littleEndian = (value, size) => Array.from({ length: size }, (_, index) => value.shr(8 * index).toUInt32() & 0xff);

/**
 * Appends the records of `.eh_frame` to a detour, and fills it up to its size.
 * @param {Template} detour Its first eight bytes are free.
 * @param {{size: number, code: number, caller: number}} layout Its size, and the offsets of its code and of its caller.
 * @param {NativePointer} personality
 * @returns {number[]} Offsets for the `Template` of detours.c: its `frames`, and then its `skew`.
 */
export function describeFrames({ bytes, pointers }, layout, personality) {
  const { stackPointer, returnAddress } = processor.dwarf;
  /** @type {(write: () => void, size?: number) => number} */
  const record = (write, size) => {
    const start = bytes.length;
    bytes.push(0, 0, 0, 0);
    write();
    while (bytes.length % 8 !== 0 || bytes.length < (size ?? 0)) bytes.push(0);
    bytes.splice(start, 4, ...littleEndian(ptr(bytes.length - start - 4), 4));
    return start;
  };
  const putAddress = (/** @type {number} */ offset) => {
    pointers.push(bytes.length);
    bytes.push(...littleEndian(ptr(offset), WORD));
  };
  /** @type {(common: number, start: number, length: number) => void} */
  const putRange = (common, start, length) => {
    bytes.push(...littleEndian(ptr(bytes.length - common), 4));
    putAddress(start);
    bytes.push(...littleEndian(ptr(length), WORD));
  };
  /** @type {(augmentation: string, ...data: number[]) => number} */
  const putCommon = (augmentation, ...data) =>
    record(() => {
      const text = [...augmentation].map((letter) => letter.charCodeAt(0));
      bytes.push(0, 0, 0, 0, 1, ...text, 0, 1, 0x80 - WORD, returnAddress, ...data, DEF_CFA, stackPointer, 1);
    });

  // An unwinder that reads all records in a row takes the detour's data and code for one that nothing refers to.
  while (bytes.length % 8 !== 0) bytes.push(0);
  const codeEnd = bytes.length;
  bytes.splice(0, 4, ...littleEndian(ptr(codeEnd - 4), 4));

  const plain = putCommon("");
  const first = record(() => {
    putRange(plain, layout.code, codeEnd - layout.code);
    bytes.push(VAL_EXPRESSION, returnAddress, 1 + WORD, OP_ADDR);
    putAddress(4);
  });
  const withPersonality = putCommon("zP", 1 + WORD, 0, ...littleEndian(personality, WORD));
  let skew = 0;
  const second = record(() => {
    putRange(withPersonality, 0, 8);
    bytes.push(0, DEF_CFA_EXPRESSION, 2, OP_BREG0 + stackPointer, 1);
    skew = bytes.length - 1;
    bytes.push(VAL_EXPRESSION, stackPointer, 2, OP_BREG0 + stackPointer, MINUS_ONE);
    bytes.push(EXPRESSION, returnAddress, 1 + WORD, OP_ADDR);
    putAddress(layout.caller);
  }, layout.size);
  return [0, second, layout.code, first, skew];
}
