// Patching the kernel's vDSO kills the process, so its functions are reached through a stub that can be hooked.
import { relocatedData } from "../hooking/functions.js";
import { slotsHolding, writeSlot } from "../memory.js";

/** How many bytes a hook may overwrite. */
const ROOM_FOR_PATCH = 16;

/** @type {Map<string, NativePointer>} The stub of each symbol that has one. */
const stubs = new Map();

/**
 * @param {NativePointer} address
 * @returns {boolean}
 */
function inVdso(address) {
  return Process.platform === "linux" && /^linux-(vdso|gate)/.test(Process.findModuleByAddress(address)?.name ?? "");
}

/**
 * Returns a new stub that jumps to `target`. It starts with enough idle instructions for a hook's patch.
 * @param {NativePointer} target
 * @returns {NativePointer}
 */
function jumpTo(target) {
  const stub = Memory.alloc(Process.pageSize);
  Memory.patchCode(stub, 64, (code) => {
    if (Process.arch === "arm64") {
      const writer = new Arm64Writer(code, { pc: stub });
      for (let count = 0; count < ROOM_FOR_PATCH / 4; count++) writer.putNop();
      writer.putBranchAddress(target);
      writer.flush();
    } else {
      const writer = new X86Writer(code, { pc: stub });
      for (let count = 0; count < ROOM_FOR_PATCH; count++) writer.putNop();
      writer.putJmpAddress(target);
      writer.flush();
    }
  });
  Memory.protect(stub, Process.pageSize, "r-x");
  return stub;
}

/**
 * Points the import slots that are there now at the stub, and has the C library's resolver hand it to the rest.
 * @param {string} name
 * @param {NativePointer} target The function in the vDSO.
 * @param {NativePointer} stub
 */
function redirect(name, target, stub) {
  for (const module of Process.enumerateModules()) {
    const imports = module.enumerateImports().filter((imported) => imported.name === name);
    if (imports.length === 0) continue;
    // Frida lists one slot for a name. A module that also keeps a pointer to the function has more, which are filled.
    const filled = relocatedData(module).flatMap((span) => slotsHolding(span, target));
    for (const slot of [...imports.flatMap((imported) => imported.slot ?? []), ...filled]) writeSlot(slot, stub);
  }
  const resolver = Process.getModuleByName("libc.so.6")
    .enumerateSymbols()
    .find((symbol) => symbol.name === name);
  if (resolver) Interceptor.attach(resolver.address, { onLeave: (result) => result.replace(stub) });
}

/**
 * @param {string | undefined} symbol The one by which the address was found, if any.
 * @param {NativePointer} address
 * @returns {NativePointer} Where to attach in order to see the calls of `address`.
 */
export function hookable(symbol, address) {
  if (symbol === undefined) return address;
  let stub = stubs.get(symbol);
  if (!stub && inVdso(address)) {
    stub = jumpTo(address);
    stubs.set(symbol, stub);
    redirect(symbol, address, stub);
  }
  return stub ?? address;
}
