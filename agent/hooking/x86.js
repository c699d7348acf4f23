// The machine code of hooks on x86 and x86-64.

const WIDE = Process.pointerSize === 8;
const WORD = Process.pointerSize;
const WINDOWS = Process.platform === "windows";
const REX_W = WIDE ? [0x48] : [];

/** @type {X86Register[]} In the order of the `Cpu` of processor.h, where they follow the vector registers. */
const REGISTERS = ["xax", "xcx", "xdx", "xbx", "xbp", "xsi", "xdi"];
if (WIDE) REGISTERS.push("r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15");
const VECTORS = WIDE ? 16 : 8;
/** @type {X86Register[]} Where a 64-bit C function gets its arguments. */
const ARGUMENTS = WINDOWS ? ["rcx", "rdx"] : ["rdi", "rsi"];

/** On 64-bit Windows a detour runs the function this far down the stack, on a copy of its arguments. */
export const STACK_SHIFT = WIDE && WINDOWS ? 272 : 0;
/** What a stub leaves alone below the stack pointer: the room for that copy, or the red zone of Linux. */
const GAP = STACK_SHIFT || (WIDE ? 128 : 0);

const int32 = (/** @type {number} */ value) => [...new Uint8Array(new Int32Array([value]).buffer)];
const bytesOf = (/** @type {Step} */ { address, next }) => [
  ...new Uint8Array(/** @type {ArrayBuffer} */ (address.readByteArray(next.sub(address).toInt32()))),
];

/** @type {Processor<X86Writer>["decode"]} */
function decode(address) {
  const instruction = /** @type {X86Instruction} */ (Instruction.parse(address));
  const name = instruction.mnemonic.replace(/^(bnd|notrack|repz?) /, "");
  /** @type {Step["kind"]} */
  let kind = "plain";
  if (name === "call") kind = "call";
  else if (name === "jmp") kind = "jump";
  else if (/^(j|loop)/.test(name)) kind = "branch";
  else if (/^(retf?|ud2|hlt|ljmp)$/.test(name)) kind = "stop";
  else if (name === "nop" || name === "int3" || /^lea (e\w\w), \[\1\]$/.test(`${instruction}`)) kind = "filler";
  const direct = ["call", "jump", "branch"].includes(kind) && /^(0x[0-9a-f]+|\d+)$/.test(instruction.opStr);
  if (kind === "jump" && !direct) kind = "stop";
  return { address, next: instruction.next, kind, target: direct ? ptr(instruction.opStr) : null };
}

/**
 * @param {X86Writer} writer
 * @param {Destination} to
 */
function putJump(writer, to) {
  if (typeof to === "string") writer.putJmpNearLabel(to);
  else writer.putJmpAddress(to);
}

/**
 * Overwrites a word of the stack with an address, and changes no register.
 * @param {X86Writer} writer
 * @param {number} offset
 * @param {NativePointer} address
 */
function storeOnStack(writer, offset, address) {
  for (let part = 0; part < WORD; part += 4) {
    writer.putBytes([0xc7, 0x44, 0x24, offset + part, ...int32(address.shr(8 * part).toInt32())]);
  }
}

/**
 * Copies an instruction, with an operand that is relative to its own address corrected.
 * @param {X86Writer} writer
 * @param {Step} step
 */
function copy(writer, step) {
  if (!WIDE) return writer.putBytes(bytesOf(step));
  const relocator = new X86Relocator(step.address, writer);
  relocator.readOne();
  relocator.writeOneNoLabel();
  relocator.dispose();
}

/**
 * The callee returns to the original code, so it sees its true caller and exceptions find their way.
 * @param {X86Writer} writer
 * @param {Step} step
 */
function moveCall(writer, step) {
  if (step.target) {
    writer.putPushReg("xax");
    storeOnStack(writer, 0, step.next);
    writer.putJmpAddress(step.target);
    return;
  }
  // `call operand` becomes `push operand`, which differs in three bits of the byte after the opcode.
  const bytes = bytesOf(step);
  const mode = bytes.indexOf(0xff) + 1;
  const relative = WIDE && (bytes[mode] & 0xc7) === 0x05;
  bytes[mode] = (bytes[mode] & 0xc7) | 0x30;
  if (relative) {
    const operand = step.next.add(step.next.sub(4).readS32());
    bytes.splice(-4, 4, ...int32(operand.sub(writer.pc.add(bytes.length)).toInt32()));
  }
  writer.putBytes([...bytes, 0xff, 0x34, 0x24]); // push [xsp]
  storeOnStack(writer, WORD, step.next);
  writer.putRet();
}

/** @type {Processor<X86Writer>["move"]} */
function move(writer, step, destination) {
  if (step.kind === "call") return moveCall(writer, step);
  if (!destination) return copy(writer, step);
  if (step.kind === "jump") return putJump(writer, destination);
  // Every conditional branch has a short form. Here it skips a short jump, which skips the jump to the destination.
  const bytes = bytesOf(step);
  const near = bytes.length >= 6;
  const opcode = near ? [bytes[bytes.length - 5] - 0x10] : bytes.slice(0, -1);
  const notTaken = `after ${step.address}`;
  writer.putBytes([...opcode, 2]);
  writer.putJmpShortLabel(notTaken);
  putJump(writer, destination);
  writer.putLabel(notTaken);
}

/**
 * @param {X86Writer} writer
 * @param {"store" | "load"} direction
 */
function transferVectors(writer, direction) {
  for (let number = 0; number < VECTORS; number++) {
    const movups = [...(number >= 8 ? [0x44] : []), 0x0f, direction === "store" ? 0x11 : 0x10];
    writer.putBytes([...movups, 0x84 | ((number & 7) << 3), 0x24, ...int32(16 * number)]);
  }
}

/**
 * Calls the C function in `xax` with up to two arguments, on a stack that it aligns. The caller restores `xsp`.
 * @param {X86Writer} writer
 * @param {X86Register[]} values
 */
function callAligned(writer, values) {
  writer.putBytes([...REX_W, 0x83, 0xe4, 0xf0]); // and xsp, -16
  writer.putLeaRegRegOffset("xsp", "xsp", -32);
  values.forEach((value, index) => {
    if (WIDE) writer.putMovRegReg(ARGUMENTS[index], value);
    else writer.putMovRegOffsetPtrReg("xsp", WORD * index, value);
  });
  writer.putCallReg("xax");
}

/** @type {Processor<X86Writer>["putStub"]} */
function putStub(writer, { handler, argument, then, allRegisters }) {
  const stackPointer = 16 * VECTORS + WORD * REGISTERS.length;
  const restore = (/** @type {number} */ gap) => {
    writer.putLeaRegRegOffset("xsp", "xsp", 16 * VECTORS);
    for (const register of REGISTERS) writer.putPopReg(register);
    writer.putLeaRegRegOffset("xsp", "xsp", WORD);
    writer.putPopfx();
    if (gap) writer.putLeaRegRegOffset("xsp", "xsp", gap);
  };
  if (GAP) writer.putLeaRegRegOffset("xsp", "xsp", -GAP);
  writer.putPushfx();
  writer.putPushReg("xax");
  for (const register of [...REGISTERS].reverse()) writer.putPushReg(register);
  writer.putLeaRegRegOffset("xsp", "xsp", -16 * VECTORS);
  writer.putLeaRegRegOffset("xax", "xsp", stackPointer + 2 * WORD + GAP);
  writer.putMovRegOffsetPtrReg("xsp", stackPointer, "xax");
  if (allRegisters) transferVectors(writer, "store");
  writer.putU8(0xfc); // cld
  writer.putMovRegReg("xbp", "xsp");
  writer.putMovRegAddress("xbx", argument);
  writer.putMovRegAddress("xax", handler);
  callAligned(writer, ["xbp", "xbx"]);
  writer.putMovRegReg("xsp", "xbp");
  if (allRegisters) transferVectors(writer, "load");
  writer.putTestRegReg("eax", "eax");
  writer.putJccNearLabel("jne", "detour", "no-hint");
  restore(GAP);
  if (then === "return") writer.putRet();
  else if (then === "spare register") writer.putJmpReg("xbx");
  else writer.putJmpAddress(then);
  writer.putLabel("detour");
  restore(GAP - STACK_SHIFT);
  writer.putBytes([0xff, 0x24, 0x24]); // jmp [xsp]
}

/** @type {Processor<X86Writer>["detour"]} */
function detour(start, { caller, target, leave }) {
  const bytes = [...REX_W, 0x8d, 0x64, 0x24, WORD]; // lea xsp, [xsp + WORD]
  /** @type {number[]} */
  const pointers = [];
  const [CALL, PUSH] = [0x15, 0x35];
  /** @type {(operation: number, slot: number) => void} */
  const through = (operation, slot) => {
    const end = start + bytes.length + 6;
    if (!WIDE) pointers.push(end - 4);
    bytes.push(0xff, operation, ...int32(WIDE ? slot - end : slot));
  };
  through(CALL, target);
  const back = start + bytes.length;
  through(CALL, leave);
  if (STACK_SHIFT) bytes.push(0x48, 0x8d, 0xa4, 0x24, ...int32(STACK_SHIFT - WORD)); // lea rsp, [rsp + ...]
  else through(PUSH, caller);
  bytes.push(0xc3);
  return { bytes, pointers, back };
}

/**
 * Loads one of a routine's first two arguments.
 * @param {X86Writer} writer
 * @param {X86Register} register
 * @param {number} index
 */
function loadArgument(writer, register, index) {
  if (WIDE) writer.putMovRegReg(register, ARGUMENTS[index]);
  else writer.putMovRegRegOffsetPtr(register, "xsp", WORD * (1 + index));
}

/** @returns {boolean} Whether the system has turned XSAVE on, without which there is no AVX to keep. */
function hasXsave() {
  const code = Memory.alloc(Process.pageSize);
  Memory.protect(code, Process.pageSize, "rwx");
  // push xbx; mov eax, 1; cpuid; mov eax, ecx; pop xbx; ret
  code.writeByteArray([0x53, 0xb8, 1, 0, 0, 0, 0x0f, 0xa2, 0x89, 0xc8, 0x5b, 0xc3]);
  return (new NativeFunction(code, "int", [])() & (1 << 27)) !== 0;
}

/**
 * The x87 control word stays as it is, since the function may be the program's own.
 * @param {X86Writer} writer
 */
function keepingFloats(writer) {
  const [AREA_SIZE, HEADER, X87_TO_AVX512] = [2688, 512, 0xe7];
  const xsave = hasXsave();
  const transfer = (/** @type {number} */ operation) => {
    writer.putMovRegU32("eax", X87_TO_AVX512);
    writer.putMovRegU32("edx", 0);
    writer.putBytes([...REX_W, 0x0f, 0xae, (operation << 3) | 3]); // The operand is [xbx].
  };
  loadArgument(writer, "xax", 0);
  loadArgument(writer, "xcx", 1);
  writer.putPushReg("xbp");
  writer.putMovRegReg("xbp", "xsp");
  writer.putPushReg("xbx");
  writer.putPushReg("xax");
  writer.putLeaRegRegOffset("xsp", "xsp", -AREA_SIZE);
  writer.putBytes([...REX_W, 0x83, 0xe4, 0xc0]); // and xsp, -64
  writer.putMovRegReg("xbx", "xsp");
  for (let offset = HEADER; offset < HEADER + 64; offset += 4) {
    writer.putBytes([0xc7, 0x83, ...int32(offset), ...int32(0)]); // mov dword [xbx + offset], 0
  }
  transfer(xsave ? 4 : 0); // xsave or fxsave
  writer.putBytes([0xdb, 0xe2, 0x0f, 0x77]); // fnclex; emms: C expects an empty x87 stack.
  writer.putMovRegRegOffsetPtr("xax", "xbp", -2 * WORD);
  callAligned(writer, ["xcx"]);
  transfer(xsave ? 5 : 1); // xrstor or fxrstor
  writer.putMovRegRegOffsetPtr("xbx", "xbp", -WORD);
  writer.putLeave();
  writer.putRet();
}

/**
 * A routine that works on its first argument, which it finds in `xax`.
 * @type {(...bytes: number[]) => (writer: X86Writer) => void}
 */
const routine =
  (...bytes) =>
  (writer) => {
    loadArgument(writer, "xax", 0);
    writer.putBytes(bytes);
    writer.putRet();
  };

/** @param {X86Writer} writer */
function peekFailed(writer) {
  loadArgument(writer, "xax", 1);
  writer.putBytes([0xc7, 0x00, ...int32(1), 0x31, 0xc0, 0x31, 0xd2]); // mov dword [xax], 1; xor eax, eax; xor edx, edx
  writer.putRet();
}

/** @param {X86Writer} writer */
function tryLock(writer) {
  loadArgument(writer, "xcx", 0);
  loadArgument(writer, "xdx", 1);
  writer.putBytes([0x31, 0xc0, 0xf0, 0x0f, 0xb1, 0x11]); // xor eax, eax; lock cmpxchg [xcx], edx
  writer.putRet();
}

/** @param {X86Writer} writer */
function systemCall(writer) {
  if (WIDE) {
    /** @type {X86Register[][]} */
    const moves = [["rax", "rdi"], ["rdi", "rsi"], ["rsi", "rdx"], ["rdx", "rcx"], ["r10", "r8"]];
    for (const [to, from] of moves) writer.putMovRegReg(to, from);
    writer.putBytes([0x0f, 0x05]); // syscall
  } else {
    writer.putPushReg("ebx");
    writer.putPushReg("esi");
    /** @type {X86Register[]} */
    const registers = ["eax", "ebx", "ecx", "edx", "esi"];
    registers.forEach((register, index) => writer.putMovRegRegOffsetPtr(register, "esp", 12 + 4 * index));
    writer.putBytes([0xcd, 0x80]); // int 0x80
    writer.putPopReg("esi");
    writer.putPopReg("ebx");
  }
  writer.putRet();
}

/** @param {X86Writer} writer */
function threadBlock(writer) {
  // mov rax, gs:[0x30], or mov eax, fs:[0x18]
  writer.putBytes(WIDE ? [0x65, 0x48, 0x8b, 0x04, 0x25, ...int32(0x30)] : [0x64, 0xa1, ...int32(0x18)]);
  writer.putRet();
}

/** @type {Processor<X86Writer>} */
export const x86 = {
  jumpSize: 5,
  // Half of what a jump reaches, so that moved code still reaches the data of its module.
  reach: 1 << 30,
  small: { jumpSize: 2, reach: 127, trap: 0xcc },
  dwarf: WIDE ? { stackPointer: 7, returnAddress: 16 } : { stackPointer: 4, returnAddress: 8 },
  writer: (code) => new X86Writer(code),
  decode,
  jump(from, to, size) {
    const offset = to.sub(from.add(size)).toInt32();
    return size === 2 ? [0xeb, offset & 0xff] : [0xe9, ...int32(offset)];
  },
  move,
  putJump,
  putStub,
  detour,
  routines: {
    keeping_floats: keepingFloats,
    peek_1: routine(0x0f, 0xb6, 0x00), // movzx eax, byte [xax]
    peek_2: routine(0x0f, 0xb7, 0x00), // movzx eax, word [xax]
    peek_4: routine(0x8b, 0x00), // mov eax, [xax]
    peek_8: WIDE ? routine(0x48, 0x8b, 0x00) : routine(0x8b, 0x50, 0x04, 0x8b, 0x00), // Into rax, or edx and eax.
    peek_failed: peekFailed,
    try_lock: tryLock,
    unlock: routine(0xc7, 0x00, ...int32(0)), // mov dword [xax], 0
    ...(WINDOWS ? { thread_block: threadBlock } : { system_call: systemCall }),
  },
};
