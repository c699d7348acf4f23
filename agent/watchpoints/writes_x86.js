// Works out which instruction raised a watchpoint on x86, and where it wrote. The processor stops after the write.

/** @typedef {import("./watchpoints.js").Extent} Extent */

const REPEATED = /^rep\w* (stos|movs)[bwdq]$/;
const STRING = /^(rep\w* )?(stos|movs)[bwdq]$/;
/** These write to the stack, or change a register that their address may have come from. */
const UNTRACEABLE = /^(lock )?(push|enter|xchg|xadd|cmpxchg|v?maskmov|vp?scatter)/;
/** The context does not have the start of a thread's own segment. */
const IN_SEGMENT = /\b[fg]s:/;

/** @type {Map<string, X86Instruction | null>} By the address and the bytes that end there. */
const before = new Map();

/**
 * @param {NativePointer} address
 * @returns {X86Instruction | null}
 */
function parse(address) {
  try {
    return /** @type {X86Instruction} */ (Instruction.parse(address));
  } catch {
    return null;
  }
}

/**
 * Decoding from a little way back falls into step before it gets there.
 * @param {NativePointer} next
 * @returns {X86Instruction | null}
 */
function decodeUpTo(next) {
  for (let back = 48; back > 0; back--) {
    let instruction = parse(next.sub(back));
    while (instruction && instruction.next.compare(next) < 0) instruction = parse(instruction.next);
    if (instruction?.next.equals(next)) return instruction;
  }
  return null;
}

/**
 * @param {NativePointer} next
 * @returns {X86Instruction | null}
 */
function instructionBefore(next) {
  let key;
  try {
    key = `${next} ${next.sub(4).readU32()}`;
  } catch {
    return null; // The thread is at the very start of its code, so it came there by a call.
  }
  if (!before.has(key)) before.set(key, decodeUpTo(next));
  return before.get(key) ?? null;
}

/**
 * @param {X86Instruction} instruction
 * @param {any} context
 * @returns {Extent | null} The memory that the instruction names, if the registers still tell where that is.
 */
function extentOf(instruction, context) {
  const operand = instruction.operands.find((each) => each.type === "mem");
  if (operand?.type !== "mem" || /^(lea|nop)/.test(instruction.mnemonic)) return null;
  const { base, index, scale, disp } = operand.value;
  const valueOf = (/** @type {string | undefined} */ name) => {
    if (name === undefined) return NULL;
    return name === "rip" ? instruction.next : context[name];
  };
  const [start, steps] = [valueOf(base), valueOf(index)];
  if (IN_SEGMENT.test(instruction.opStr) || !start || !steps) return null;
  const address = start.add(steps.shl(Math.log2(scale))).add(disp);
  // A string instruction has moved its register on by one element.
  return { address: STRING.test(instruction.mnemonic) ? address.sub(operand.size) : address, size: operand.size };
}

/**
 * A repeated string instruction may write many more elements before it stops.
 * @template {Extent} Word
 * @param {Extent} last The element that it wrote last.
 * @param {Word[]} words
 * @returns {Word[]} The word that it passed last.
 */
function passedLast(last, words) {
  const passed = words.filter(({ address }) => address.compare(last.address) < 0);
  return passed.sort((one, other) => other.address.compare(one.address)).slice(0, 1);
}

/**
 * @template {Extent} Word
 * @param {CpuContext} context
 * @param {Word[]} words Those that may have been written. At least one was.
 * @param {(extent: Extent) => Word[]} touchedBy
 * @returns {{instruction: NativePointer, written: Word[]} | null} Null if no instruction can be seen to have written.
 */
export function findWriter(context, words, touchedBy) {
  const previous = instructionBefore(context.pc);
  // The thread is still at a repeated instruction that has more to do.
  const current = parse(context.pc);
  const suspects = [previous, current && REPEATED.test(current.mnemonic) ? current : null].filter((each) => each !== null);
  for (const instruction of suspects) {
    const extent = extentOf(instruction, context);
    if (!extent) continue;
    let written = touchedBy(extent);
    if (written.length === 0 && REPEATED.test(instruction.mnemonic)) written = passedLast(extent, words);
    if (written.length > 0) return { instruction: instruction.address, written };
  }
  if (words.length === 1 && previous && (UNTRACEABLE.test(previous.mnemonic) || IN_SEGMENT.test(previous.opStr))) {
    return { instruction: previous.address, written: words };
  }
  return null;
}
