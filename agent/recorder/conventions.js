// Says where a calling convention keeps each value, as C lvalues over the CPU context `c`.

const X86 = ["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"];
const X64 = [...X86.map((name) => `r${name.slice(1)}`), "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"];

/**
 * Returns the C for a register that the probe names. It throws if this processor has no such register.
 * @param {string} name
 * @returns {string}
 */
export function register(name) {
  const [, bank, number] = /^([a-z]+)(\d*)$/.exec(name) ?? [];
  if (Process.arch === "arm64") {
    if (["sp", "fp", "lr"].includes(name)) return `c->${name}`;
    if ("xw".includes(bank) && Number(number) <= 30) return `c->x[${number}]`;
    if ("sd".includes(bank) && Number(number) <= 31) return `(*(guint64 *) &c->v[${number}])`;
  } else {
    const wide = Process.arch === "x64";
    if ((wide ? X64 : X86).includes(name)) return `c->${name}`;
    if (wide && X86.includes(name)) return `c->r${name.slice(1)}`;
    if (bank === "xmm" && Number(number) < (wide ? 16 : 8)) return `(*(guint64 *) &c->xmm[${number}])`;
  }
  throw new Error(`this ${Process.arch} program has no register ${name}`);
}

/**
 * Returns the registers that hold the first arguments, and the stack slot of the first that does not fit.
 * @param {Hook["convention"]} convention
 * @returns {{registers: string[], stack: string}}
 */
function slots(convention) {
  if (Process.arch === "arm64") return { registers: [0, 1, 2, 3, 4, 5, 6, 7].map((n) => `x${n}`), stack: "c->sp" };
  if (Process.arch === "ia32") {
    const registers = { cdecl: [], stdcall: [], thiscall: ["ecx"], fastcall: ["ecx", "edx"] }[convention];
    // GCC on Linux passes `this` on the stack.
    const gcc = convention === "thiscall" && Process.platform !== "windows";
    return { registers: gcc ? [] : registers, stack: "c->esp + 4" };
  }
  if (Process.platform === "windows") return { registers: ["rcx", "rdx", "r8", "r9"], stack: "c->rsp + 40" };
  return { registers: ["rdi", "rsi", "rdx", "rcx", "r8", "r9"], stack: "c->rsp + 8" };
}

/**
 * Returns the C for an argument, as it lies at the function's entry.
 * @param {Hook["convention"]} convention
 * @param {number} index Counts from 0 and leaves out `this`, which is -1.
 * @param {number} size On x86 an 8-byte argument takes two stack slots.
 * @returns {string}
 */
export function argument(convention, index, size) {
  const { registers, stack } = slots(convention);
  const position = convention === "thiscall" ? index + 1 : index;
  if (position < registers.length) return register(registers[position]);
  const offset = (position - registers.length) * Process.pointerSize;
  return `(*(${size === 8 ? "guint64" : "gsize"} *) (${stack} + ${offset}))`;
}

/**
 * @param {Field} field
 * @returns {string[]} The register that holds the result or, for 8 bytes on x86, its low and high halves.
 */
export function result(field) {
  if (field.kind === "value" && field.type.startsWith("f") && field.expr.op === "ret") {
    if (Process.arch === "ia32") throw new Error("x86 returns a float in st0, which a hook cannot read");
    return [register(Process.arch === "x64" ? "xmm0" : "d0")];
  }
  if (Process.arch === "ia32") return field.expr.op === "ret" && field.size === 8 ? ["c->eax", "c->edx"] : ["c->eax"];
  return [register(Process.arch === "x64" ? "rax" : "x0")];
}
