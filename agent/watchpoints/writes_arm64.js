// Makes the store at which a watchpoint has stopped an arm64 thread.
//
// arm64 stops before the write, and stops again if the thread simply goes on. To step past it, Frida must change the
// thread's debug registers four times, each from a new process that traces it. The kernel can write the bytes instead,
// which raises no watchpoint.

/**
 * @typedef {object} Store A decoded instruction that only copies registers to memory.
 * @property {{register: string, size: number}[]} sources
 * @property {string} base
 * @property {number} offset From the base register to the first byte.
 * @property {{register: string, shift: number, isSigned: boolean} | null} index
 * @property {number} advance What is added to the base register afterwards.
 * @property {string | null} status The register in which an exclusive store says whether it was made.
 */

const STORE = /^st(?:u?r|lu?r|n?p|(l?x[rp]))([bh]?)$/;
/** @type {Record<string, number>} The bytes in a register by its first letter, and in a store by its last. */
const SIZES = { b: 1, h: 2, w: 4, s: 4, x: 8, d: 8, q: 16 };

/** @type {Map<number, Store | null>} By the instruction's bits. */
const decoded = new Map();

/**
 * @param {string} text The disassembler writes some negative numbers with a sign, and others as 64 bits.
 * @returns {number}
 */
function immediate(text) {
  return text.startsWith("-") ? parseInt(text) : Number(BigInt.asIntN(32, BigInt(text)));
}

/**
 * Reads a store from the disassembler's text. It returns null for any other instruction.
 * @param {NativePointer} address
 * @returns {Store | null}
 */
function decode(address) {
  const { mnemonic, opStr } = Instruction.parse(address);
  const kind = STORE.exec(mnemonic);
  const operands = opStr.replace(/\bfp\b/g, "x29").replace(/\blr\b/g, "x30");
  // This reads `x0, x1, [x2, #16]!`, `w0, [x1, w2, sxtw #2]` and `x0, [x1], #8`.
  const parts = /^(.*), \[(\w+)(?:, #(\S+)|, (\w+)(?:, (\w+)(?: #(\d))?)?)?\](!)?(?:, #(\S+))?$/.exec(operands);
  if (!kind || !parts) return null;
  const [, isExclusive, narrow] = kind;
  const [, listed, base, offset = "0", index, extension, shift = "0", isAdvancedFirst, advance = "0"] = parts;
  const registers = listed.split(", ");
  const status = isExclusive ? /** @type {string} */ (registers.shift()) : null;
  const sources = registers.map((register) => ({ register, size: SIZES[narrow || register[0]] }));
  if (sources.some(({ size }) => size === undefined)) return null;
  return {
    sources,
    base,
    offset: immediate(offset),
    index: index ? { register: index, shift: Number(shift), isSigned: extension === "sxtw" } : null,
    advance: immediate(isAdvancedFirst ? offset : advance),
    status,
  };
}

/**
 * @param {string} register A general one.
 * @returns {string} Frida's name for the whole of it.
 */
function wholeName(register) {
  const name = register.replace(/^w/, "x");
  return { x29: "fp", x30: "lr" }[name] ?? name;
}

/**
 * @param {any} context
 * @param {string} register A general one.
 * @returns {NativePointer}
 */
function valueOf(context, register) {
  if (register.endsWith("zr")) return NULL;
  const whole = context[wholeName(register)];
  return register.startsWith("w") ? whole.and(0xffffffff) : whole;
}

/**
 * @param {CpuContext} context
 * @returns {Store | null} The instruction at which the thread stopped, unless it is more than a store.
 */
export function storeAt({ pc }) {
  const bits = pc.readU32();
  if (!decoded.has(bits)) decoded.set(bits, decode(pc));
  return decoded.get(bits) ?? null;
}

/**
 * Returns the memory that the store writes to.
 * @param {Store} store
 * @param {CpuContext} context
 * @returns {import("./watchpoints.js").Extent}
 */
export function extentOf({ base, offset, index, sources }, context) {
  let address = valueOf(context, base).add(offset);
  if (index) {
    let value = valueOf(context, index.register);
    if (index.isSigned) value = NULL.add(value.toInt32());
    address = address.add(value.shl(index.shift));
  }
  return { address, size: sources.length * sources[0].size };
}

/** Room for what one store writes, and for the two `iovec`s that tell the kernel to copy it. */
const bytes = Memory.alloc(32);
const vectors = Memory.alloc(32);
/** @type {(...values: any[]) => any} */
let writeThroughKernel;

/**
 * Finds the system call ahead of the first store. Looking for it lets other threads run, and one of them could then
 * write between an exclusive store's check and its write.
 */
export function prepareStores() {
  // No other thread's write may come between this one and its event, so the call keeps JavaScript's lock.
  writeThroughKernel ??= new NativeFunction(
    Module.getGlobalExportByName("process_vm_writev"),
    "int",
    ["int", "pointer", "size_t", "pointer", "size_t", "size_t"],
    { scheduling: "exclusive" },
  );
}

/**
 * @param {Store} store
 * @param {any} context
 * @param {import("./watchpoints.js").Extent} extent
 * @returns {boolean} Whether the kernel wrote all the bytes.
 */
function write({ sources }, context, { address, size }) {
  for (const [position, source] of sources.entries()) {
    const to = bytes.add(position * source.size);
    if (/^[wx]/.test(source.register)) to.writePointer(valueOf(context, source.register));
    else to.writeByteArray(context[`q${source.register.slice(1)}`]);
  }
  [bytes, ptr(size), address, ptr(size)].forEach((word, position) => vectors.add(8 * position).writePointer(word));
  return writeThroughKernel(Process.getCurrentThreadId(), vectors, 1, vectors.add(16), 1, 0) === size;
}

/**
 * Leaves the registers as the instruction does.
 * @param {Store} store
 * @param {any} context
 * @param {number} status 1 if an exclusive store was not made, and otherwise 0.
 */
function finish(store, context, status) {
  if (store.advance !== 0) context[wholeName(store.base)] = valueOf(context, store.base).add(store.advance);
  if (store.status && store.status !== "wzr") context[wholeName(store.status)] = ptr(status);
  context.pc = context.pc.add(4);
}

/**
 * @param {Store} store
 * @param {CpuContext} context
 * @param {import("./watchpoints.js").Extent} extent
 * @returns {boolean} Whether it was made. If not, the thread is still before it.
 */
export function makeStore(store, context, extent) {
  if (!write(store, context, extent)) return false;
  finish(store, context, 0);
  return true;
}

/**
 * Has an exclusive store fail, as the processor may at any time. The program then loads the word again and retries.
 * @param {Store} store
 * @param {CpuContext} context
 */
export function failStore(store, context) {
  finish(store, context, 1);
}
