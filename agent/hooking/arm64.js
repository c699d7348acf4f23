// The machine code of hooks on arm64.

/** The offsets in the `Cpu` of processor.h. */
const [LINK, FLAGS, VECTORS] = [240, 256, 272];
const VECTORS_SIZE = 32 * 16;
const REACH = 1 << 27;

const x = (/** @type {number} */ number) => /** @type {Arm64Register} */ (`x${number}`);
const q = (/** @type {number} */ number) => /** @type {Arm64Register} */ (`q${number}`);

/** Each conditional branch: the bits that identify it, and the width of its offset, which starts at bit 5. */
const CONDITIONAL = [
  { mask: 0xff000000, bits: 0x54000000, width: 19 }, // b.cond
  { mask: 0x7e000000, bits: 0x34000000, width: 19 }, // cbz, cbnz
  { mask: 0x7e000000, bits: 0x36000000, width: 14 }, // tbz, tbnz
];

const conditional = (/** @type {number} */ word) => CONDITIONAL.find(({ mask, bits }) => (word & mask) === bits);

/** @type {Processor<Arm64Writer>["decode"]} */
function decode(address) {
  const word = address.readU32();
  /** @type {(kind: Step["kind"], offset?: number) => Step} */
  const step = (kind, offset) => ({
    address,
    next: address.add(4),
    kind,
    target: offset === undefined ? null : address.add(4 * offset),
  });
  const branch = conditional(word);
  if (branch) return step("branch", (word << (27 - branch.width)) >> (32 - branch.width));
  if (word >>> 26 === 0b000101) return step("jump", (word << 6) >> 6);
  if (word >>> 26 === 0b100101) return step("call", (word << 6) >> 6);
  const throughRegister = word >>> 25 === 0b1101011;
  if (throughRegister) return step(((word >>> 21) & 7) === 1 ? "call" : "stop");
  const traps = word === 0 || word >>> 21 === 0b11010100001;
  if (traps) return step("stop");
  return step(word === 0xd503201f ? "filler" : "plain");
}

/**
 * @param {Arm64Writer} writer
 * @param {Destination} to
 */
function putJump(writer, to) {
  if (typeof to === "string") writer.putBLabel(to);
  else writer.putBranchAddress(to);
}

/** @type {Processor<Arm64Writer>["move"]} */
function move(writer, step, destination) {
  const word = step.address.readU32();
  const branch = conditional(word);
  if (branch && destination) {
    const offsetBits = ((1 << branch.width) - 1) << 5;
    const notTaken = `after ${step.address}`;
    writer.putInstruction(((word & ~offsetBits) | (2 << 5)) >>> 0);
    writer.putBLabel(notTaken);
    putJump(writer, destination);
    writer.putLabel(notTaken);
  } else if (step.kind === "jump" && destination) {
    putJump(writer, destination);
  } else if (step.kind === "call") {
    // The callee returns to the original code, so it sees its true caller and exceptions find their way.
    if (!step.target) writer.putMovRegReg("x16", x((word >>> 5) & 31));
    writer.putLdrRegAddress("lr", step.next);
    if (step.target) putJump(writer, step.target);
    else writer.putBrReg("x16");
  } else {
    const relocator = new Arm64Relocator(step.address, writer);
    if (relocator.readOne() === 0) writer.putInstruction(word);
    else relocator.writeOne();
    relocator.dispose();
  }
}

/**
 * Stores or loads pairs of registers, each at its own place above the stack pointer.
 * @param {Arm64Writer} writer
 * @param {"putStpRegRegRegOffset" | "putLdpRegRegRegOffset"} put
 * @param {boolean} allRegisters
 */
function transfer(writer, put, allRegisters) {
  for (let number = 0; number < (allRegisters ? 30 : 20); number += 2) {
    writer[put](x(number), x(number + 1), "sp", 8 * number, "signed-offset");
  }
  if (allRegisters) transferVectors(writer, put, VECTORS);
}

/**
 * @param {Arm64Writer} writer
 * @param {"putStpRegRegRegOffset" | "putLdpRegRegRegOffset"} put
 * @param {number} offset
 */
function transferVectors(writer, put, offset) {
  for (let number = 0; number < 32; number += 2) {
    writer[put](q(number), q(number + 1), "sp", offset + 16 * number, "signed-offset");
  }
}

/** @type {Processor<Arm64Writer>["putStub"]} */
function putStub(writer, { handler, argument, then, allRegisters }) {
  const size = allRegisters ? VECTORS + VECTORS_SIZE : VECTORS;
  const restore = () => {
    writer.putLdrRegRegOffset("x1", "sp", FLAGS);
    writer.putMovNzcvReg("x1");
    transfer(writer, "putLdpRegRegRegOffset", allRegisters);
    writer.putLdrRegRegOffset("lr", "sp", LINK);
    writer.putAddRegRegImm("sp", "sp", size);
  };
  writer.putSubRegRegImm("sp", "sp", size);
  transfer(writer, "putStpRegRegRegOffset", allRegisters);
  writer.putAddRegRegImm("x0", "sp", size);
  writer.putStpRegRegRegOffset("lr", "x0", "sp", LINK, "signed-offset");
  writer.putMovRegNzcv("x1");
  writer.putStrRegRegOffset("x1", "sp", FLAGS);
  writer.putAddRegRegImm("x0", "sp", 0);
  writer.putLdrRegAddress("x1", argument);
  writer.putLdrRegAddress("x2", handler);
  writer.putBlrReg("x2");
  writer.putCbnzRegLabel("w0", "detour");
  restore();
  if (then === "return") writer.putRet();
  else if (then === "spare register") writer.putBrReg("x16");
  else putJump(writer, then);
  writer.putLabel("detour");
  restore();
  writer.putBrReg("lr");
}

/**
 * The link register is the only one that is free, both before the function and after it.
 * @type {Processor<Arm64Writer>["detour"]}
 */
function detour(start, { caller, target, leave }) {
  const [CALL_LINK, RETURN] = [0xd63f03c0, 0xd65f03c0];
  /** @type {(slot: number, at: number) => number} */
  const loadLink = (slot, at) => 0x5800001e | ((((slot - start - at) / 4) & 0x7ffff) << 5);
  const words = [loadLink(target, 0), CALL_LINK, loadLink(leave, 8), CALL_LINK, loadLink(caller, 16), RETURN];
  return { bytes: [...new Uint8Array(new Uint32Array(words).buffer)], pointers: [], back: start + 8 };
}

/** @param {Arm64Writer} writer */
function keepingFloats(writer) {
  const [READ_FPSR_TO_X4, WRITE_FPSR_FROM_X4] = [0xd53b4424, 0xd51b4424];
  writer.putSubRegRegImm("sp", "sp", 16 + VECTORS_SIZE);
  writer.putInstruction(READ_FPSR_TO_X4);
  writer.putStpRegRegRegOffset("x4", "lr", "sp", 0, "signed-offset");
  transferVectors(writer, "putStpRegRegRegOffset", 16);
  writer.putMovRegReg("x2", "x0");
  writer.putMovRegReg("x0", "x1");
  writer.putBlrReg("x2");
  transferVectors(writer, "putLdpRegRegRegOffset", 16);
  writer.putLdpRegRegRegOffset("x4", "lr", "sp", 0, "signed-offset");
  writer.putInstruction(WRITE_FPSR_FROM_X4);
  writer.putAddRegRegImm("sp", "sp", 16 + VECTORS_SIZE);
  writer.putRet();
}

/** @type {(...words: number[]) => (writer: Arm64Writer) => void} */
const routine =
  (...words) =>
  (writer) => {
    for (const word of words) writer.putInstruction(word);
    writer.putRet();
  };

/** @type {Processor<Arm64Writer>} */
export const arm64 = {
  jumpSize: 4,
  reach: REACH,
  small: null,
  dwarf: { stackPointer: 31, returnAddress: 30 },
  writer: (code) => new Arm64Writer(code),
  decode,
  jump: (from, to) => [...new Uint8Array(new Uint32Array([0x14000000 | ((to.sub(from).toInt32() >> 2) & 0x3ffffff)]).buffer)],
  move,
  putJump,
  putStub,
  detour,
  routines: {
    keeping_floats: keepingFloats,
    peek_1: routine(0x39400000), // ldrb w0, [x0]
    peek_2: routine(0x79400000), // ldrh w0, [x0]
    peek_4: routine(0xb9400000), // ldr w0, [x0]
    peek_8: routine(0xf9400000), // ldr x0, [x0]
    peek_failed: routine(0x52800020, 0xb9000020, 0xd2800000), // mov w0, #1; str w0, [x1]; mov x0, #0
    // 1: ldaxr w2, [x0]; cbnz w2, 2f; stxr w3, w1, [x0]; cbnz w3, 1b; 2: mov w0, w2
    try_lock: routine(0x885ffc02, 0x35000062, 0x88037c01, 0x35ffffa3, 0x2a0203e0),
    unlock: routine(0x889ffc1f), // stlr wzr, [x0]
    // mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4; svc #0
    system_call: routine(0xaa0003e8, 0xaa0103e0, 0xaa0203e1, 0xaa0303e2, 0xaa0403e3, 0xd4000001),
  },
};
