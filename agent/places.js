// Finds the address of a place. A place that is wrong throws; one whose module has not loaded yet is null.

import { system } from "./memory.js";
import { isTarget } from "./processes.js";

/** @type {WeakSet<Module>} The modules that were loaded after the program started. */
export const late = new WeakSet();

/**
 * The address at which a disassembler shows the start of a module.
 * @param {Module} module
 * @returns {NativePointer}
 */
export function linkedBase(module) {
  if (Process.platform !== "windows") {
    const ET_EXEC = 2;
    return module.base.add(16).readU16() === ET_EXEC ? module.base : NULL;
  }
  // The loader overwrites ImageBase in memory, so ask the file.
  const offset = module.base.add(0x3c).readU32() + (Process.pointerSize === 4 ? 52 : 48);
  const header = startOfFile(module.path, offset + Process.pointerSize);
  return header.add(offset).readPointer();
}

/**
 * Not Frida's File, which on Windows cannot open a path with accents.
 * @param {string} path
 * @param {number} size
 * @returns {NativePointer}
 */
function startOfFile(path, size) {
  const [FILE_READ_DATA, SHARE_ALL, OPEN_EXISTING] = [1, 7, 3];
  const open = system("CreateFileW", "pointer", ["pointer", "int", "int", "pointer", "int", "int", "pointer"]);
  const read = system("ReadFile", "int", ["pointer", "pointer", "int", "pointer", "pointer"]);
  const [name, bytes, count] = [Memory.allocUtf16String(path), Memory.alloc(size), Memory.alloc(4)];
  const file = open(name, FILE_READ_DATA, SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL);
  if (file.equals(NULL.sub(1))) throw new Error(`${path} cannot be opened`);
  read(file, bytes, size, count, NULL);
  system("CloseHandle", "int", ["pointer"])(file);
  if (count.readU32() !== size) throw new Error(`${path} cannot be read`);
  return bytes;
}

/**
 * @param {string | null} name Null is the target: the program that the probe's addresses describe.
 * @param {Module[]} modules
 * @returns {Module | undefined}
 */
function moduleNamed(name, modules) {
  if (name === null) return isTarget() ? Process.mainModule : undefined;
  const wanted = name.toLowerCase();
  const names = (/** @type {Module} */ module) => {
    const full = module.name.toLowerCase();
    return [full, full.replace(/\.(dll|exe|so(\.\d+)*)$/, ""), full.replace(/(\.\d+)+$/, "")];
  };
  return modules.find((module) => names(module).includes(wanted));
}

/**
 * @param {Module} module
 * @param {NativePointer} address
 * @returns {NativePointer}
 */
function inside(module, address) {
  const end = module.base.add(module.size);
  if (address.compare(module.base) >= 0 && address.compare(end) < 0) return address;
  const start = linkedBase(module);
  throw new Error(`it lies outside ${module.name}, which is linked at ${start} to ${start.add(module.size)}`);
}

/**
 * @param {NativePointer} call
 * @returns {NativePointer}
 */
function callee(call) {
  const instruction = /** @type {X86Instruction | Arm64Instruction} */ (Instruction.parse(call));
  const [target] = instruction.operands;
  if (["call", "bl"].includes(instruction.mnemonic) && target.type === "imm") {
    return Process.pointerSize === 4 ? ptr(Number(target.value) >>> 0) : ptr(target.value.toString());
  }
  throw new Error(`the instruction there is \`${instruction}\`, not a direct call`);
}

/**
 * @param {Module} module
 * @param {string} pattern
 * @returns {NativePointer}
 */
function match(module, pattern) {
  const found = module.enumerateRanges("r-x").flatMap(({ base, size }) => Memory.scanSync(base, size, pattern));
  if (found.length === 1) return found[0].address;
  throw new Error(`the pattern matches ${found.length} times in the code of ${module.name}, and must match once`);
}

/** @type {WeakMap<Module, ModuleExportDetails[]>} Listing a large library's takes milliseconds. */
const listings = new WeakMap();

/**
 * @param {string} name
 * @param {Module} module
 * @returns {NativePointer | null}
 */
function listedExport(name, module) {
  if (!listings.has(module)) listings.set(module, module.enumerateExports());
  return listings.get(module)?.find((each) => each.name === name)?.address ?? null;
}

/**
 * @param {string} name
 * @param {Module} module
 * @returns {NativePointer | null}
 */
function exported(name, module) {
  // Asking the loader for an export would keep the module from ever being unloaded.
  if (late.has(module)) return listedExport(name, module);
  if (Process.platform === "windows") {
    return (isMain(module) ? Module.findGlobalExportByName(name) : null) ?? module.findExportByName(name);
  }
  // On Linux, never ask a linked library itself: Frida would open it, which runs its initialisers with no hooks yet.
  // All of them are in the global scope, so what is not there is in none. The C library is initialised already.
  const global = Module.findGlobalExportByName(name);
  if (global === null || isMain(module) || global.sub(module.base).compare(module.size) < 0) return global;
  if (module.name.startsWith("libc.so")) return module.findExportByName(name);
  return listedExport(name, module) ?? global;
}

/** @type {(module: Module) => boolean} */
const isMain = (module) => module.base.equals(Process.mainModule.base);

/**
 * @param {string} name
 * @param {Module[]} modules
 * @param {Module | undefined} owner The one whose symbols are searched too.
 * @returns {NativePointer | null}
 */
function symbol(name, modules, owner) {
  for (const module of modules) {
    const address = exported(name, module);
    if (address) return address;
  }
  const own = owner?.findSymbolByName(name);
  return own && !own.isNull() ? own : null;
}

/**
 * @param {Place} place
 * @param {Module[]} modules Those that have not been searched yet, the program first.
 * @returns {NativePointer | null}
 */
export function locate(place, modules) {
  if (place.kind === "callee") {
    const call = locate(place.call, modules);
    return call && callee(call).add(place.offset);
  }
  if (place.kind === "symbol" && place.module === null) {
    const module = place.offset === 0 ? undefined : moduleNamed(place.name, modules);
    if (module) return inside(module, module.base.add(place.offset));
    return symbol(place.name, modules, modules.find(isMain))?.add(place.offset) ?? null;
  }
  const module = moduleNamed(place.module, modules);
  if (!module) return null;
  switch (place.kind) {
    case "symbol": {
      const address = symbol(place.name, [module], module);
      if (!address) throw new Error(`${module.name} has no symbol ${place.name}`);
      return address.add(place.offset);
    }
    case "rva":
      return inside(module, module.base.add(place.offset));
    case "address": {
      const base = place.base === null ? linkedBase(module) : ptr(place.base);
      return inside(module, module.base.add(ptr(place.address).sub(base)).add(place.offset));
    }
    case "pattern":
      return match(module, place.pattern).add(place.offset);
  }
}

/**
 * Exports that the user may have meant by a symbol that is nowhere.
 * @param {Place} place
 * @param {Module[]} modules
 * @returns {string[]}
 */
export function similar(place, modules) {
  if (place.kind !== "symbol") return [];
  const wanted = place.name.toLowerCase();
  const half = Math.ceil(wanted.length / 2) - 1;
  const near = (/** @type {string} */ name) =>
    Math.abs(name.length - wanted.length) < 4 &&
    (name.toLowerCase().startsWith(wanted.slice(0, half)) || name.toLowerCase().endsWith(wanted.slice(-half)));
  return modules
    .flatMap((module) => module.enumerateExports().map(({ name }) => name))
    .filter(near)
    .slice(0, 200);
}
