// Finds the address of a place. A place that is wrong throws; one whose module has not loaded yet is null.

import { system } from "../memory.js";
import { isTarget } from "../processes/processes.js";
import { isMain, moduleAt } from "./modules.js";
import { distinct, EVERY_MODULE, exportedAs, hasFixedAddress, isCode, named, similarNames } from "./symbols.js";

/** @typedef {import("./symbols.js").Candidate} Candidate */

const MOST_MATCHES = 500;
const MOST_LISTED = 20;

/** A place that exists, but needs the user to say more. */
export class UnclearPlaceError extends Error {
  /**
   * @param {string} cause
   * @param {string} fix
   */
  constructor(cause, fix) {
    super(cause);
    this.fix = fix;
  }
}

/**
 * Returns the address at which a disassembler shows the start of a module.
 * @param {Module} module
 * @returns {NativePointer}
 */
export function linkedBase(module) {
  if (Process.platform !== "windows") return hasFixedAddress(module) ? module.base : NULL;
  // The loader overwrites ImageBase in memory, so ask the file.
  const offset = module.base.add(0x3c).readU32() + (Process.pointerSize === 4 ? 52 : 48);
  const header = startOfFile(module.path, offset + Process.pointerSize);
  return header.add(offset).readPointer();
}

/**
 * Reads the first bytes of a file on Windows. Frida's File cannot open a path with accents.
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
 * Finds a module by its file name in any case, with or without its extension and version.
 * @param {string | null} name Null is the target: the program that the probe's addresses describe.
 * @param {Module[]} modules
 * @returns {Module | undefined}
 */
function moduleNamed(name, modules) {
  if (name === null) return isTarget() ? modules.find(isMain) : undefined;
  const wanted = name.toLowerCase();
  const names = (/** @type {Module} */ module) => {
    const full = module.name.toLowerCase();
    return [full, full.replace(/\.(dll|exe|so(\.\d+)*)$/, ""), full.replace(/(\.\d+)+$/, "")];
  };
  // `ldd` shows libz.so.1, which is a link to the file libz.so.1.2.13.
  const isLinkedAs = (/** @type {Module} */ module) => /\.so\.\d/.test(wanted) && module.name.toLowerCase().startsWith(`${wanted}.`);
  return modules.find((module) => names(module).includes(wanted)) ?? modules.find(isLinkedAs);
}

/**
 * Returns the address, and throws if it lies outside the module.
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
 * Returns the function that the instruction at this address calls.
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
 * Returns the one address in the module's code at which the pattern of bytes matches.
 * @param {Module} module
 * @param {string} pattern
 * @returns {NativePointer}
 */
function match(module, pattern) {
  const found = module.enumerateRanges("r-x").flatMap(({ base, size }) => Memory.scanSync(base, size, pattern));
  if (found.length === 1) return found[0].address;
  throw new Error(`the pattern matches ${found.length} times in the code of ${module.name}, and must match once`);
}

/**
 * @param {NativePointer} address
 * @returns {string} The address as a place.
 */
function inModule(address) {
  const module = moduleAt(address);
  return module ? `${module.name}+${address.sub(module.base)}` : `${address}`;
}

/**
 * Returns all that a place's name may mean. It throws if the module that the place names has no such symbol.
 * @param {Place & {kind: "symbol"}} place
 * @param {Module[]} modules
 * @param {boolean} prefersExport
 * @returns {Candidate[]}
 */
function symbols({ module: moduleName, name, pieces = [name] }, modules, prefersExport) {
  if (moduleName === EVERY_MODULE && pieces.length === 1) return exportedAs(name, modules);
  if (moduleName === null || moduleName === EVERY_MODULE) return named(pieces, { modules, owner: modules.find(isMain), prefersExport });
  const module = moduleNamed(moduleName, modules);
  if (!module) return [];
  const found = named(pieces, { modules: [module], owner: module, prefersExport });
  if (found.length === 0) throw new Error(`${module.name} has no symbol ${name}`);
  return found;
}

/**
 * @param {Place} place
 * @param {Module[]} modules
 * @param {boolean} prefersExport
 * @returns {Candidate[]} All that the place may mean, before its offset is added.
 */
function candidates(place, modules, prefersExport) {
  /** @type {(address: NativePointer | null) => Candidate[]} */
  const only = (address) => (address ? [{ address, name: place.text }] : []);
  if (place.kind === "callee") {
    const call = locate(place.call, modules);
    return only(call && callee(call));
  }
  if (place.kind === "several") return distinct(place.members.flatMap((member) => locateEvery(member, modules)));
  if (place.kind === "symbol") {
    const module = place.module === null && place.offset !== 0 ? moduleNamed(place.name, modules) : undefined;
    if (!module) return symbols(place, modules, prefersExport);
    inside(module, module.base.add(place.offset));
    return only(module.base);
  }
  const module = moduleNamed(place.module, modules);
  if (!module) return [];
  if (place.kind === "pattern") return only(match(module, place.pattern));
  let address = module.base;
  if (place.kind === "address") {
    const base = place.base === null ? linkedBase(module) : ptr(place.base);
    address = module.base.add(ptr(place.address).sub(base));
  }
  inside(module, address.add(place.offset));
  return only(address);
}

/**
 * Returns the error that lists what a name could mean.
 * @param {Candidate[]} found
 * @returns {UnclearPlaceError}
 */
function ambiguity(found) {
  const lines = found.slice(0, MOST_LISTED).map(({ address, name, file }) => {
    return `\n  ${inModule(address)}  ${name}${file ? `, in ${file}` : ""}`;
  });
  if (found.length > MOST_LISTED) lines.push(`\n  and ${found.length - MOST_LISTED} more`);
  const namesDiffer = new Set(found.map(({ name }) => name)).size === found.length;
  const choice = namesDiffer ? "by its whole name or its address" : "by its address";
  const fix = `Write the one that you mean ${choice}, as listed. A hook at a wildcard, such as Dice::roll*, takes every match.`;
  return new UnclearPlaceError(`it is ambiguous, and could be any of these ${found.length}:${lines.join("")}`, fix);
}

/**
 * @param {Candidate[]} found The matches of a wildcard.
 * @returns {Candidate[]} Those that are functions. Where two have one name, their addresses tell them apart.
 */
function functionsAmong(found) {
  const functions = found.filter(({ address, isFunction }) => isFunction ?? isCode(address));
  if (functions.length > MOST_MATCHES) {
    const cause = `it matches ${functions.length} functions, and a wildcard may match ${MOST_MATCHES}`;
    throw new UnclearPlaceError(cause, "Write more of the name, or put the module before it: game.exe!Dice::*.");
  }
  const counts = new Map();
  for (const { name } of functions) counts.set(name, (counts.get(name) ?? 0) + 1);
  return functions.map((candidate) => {
    if (counts.get(candidate.name) === 1) return candidate;
    return { ...candidate, name: `${candidate.name} at ${inModule(candidate.address)}` };
  });
}

/**
 * @param {Place} place
 * @param {Module[]} modules Those that have not been searched yet, the program first.
 * @param {boolean} [prefersExport] Whether an export wins over a static function of the same name.
 * @returns {Candidate[]} One at most, unless the place stands for every match of a wildcard.
 */
export function locateEvery(place, modules, prefersExport = false) {
  let found = candidates(place, modules, prefersExport);
  if (place.every) {
    const isInOneModule = found.length > 0 && "module" in place && place.module !== null;
    found = functionsAmong(found);
    if (isInOneModule && found.length === 0) throw new Error("all that it matches is data, not code");
  } else if (found.length > 1) {
    throw ambiguity(found);
  }
  return found.map((candidate) => ({ ...candidate, address: candidate.address.add(place.offset) }));
}

/**
 * @param {Place} place
 * @param {Module[]} modules
 * @returns {NativePointer | null}
 */
function locate(place, modules) {
  return locateEvery(place, modules)[0]?.address ?? null;
}

/**
 * @param {Place} place
 * @param {Module[]} modules
 * @returns {string[]} The names that the user may have meant by a symbol that is nowhere.
 */
export function similar(place, modules) {
  return place.kind === "symbol" ? similarNames(place.name, modules) : [];
}
