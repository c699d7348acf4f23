// Finds all that a name may mean, among the exports of modules and the symbols of one of them.
import { isMain, ownModules } from "./modules.js";
import { demangle, Wanted } from "./names.js";
import { importSlots } from "./pe.js";

/**
 * @typedef {object} Candidate
 * @property {NativePointer} address
 * @property {string} name As source code has it, with the parameters of a C++ function.
 * @property {string} [symbol] As its module has it.
 * @property {string} [file] The source file of a static function or variable.
 * @property {boolean} [isFunction] What its symbol says, on Linux. There constants may lie among the code.
 */

/** @typedef {{name: string, address: NativePointer, type: string, isGlobal: boolean, file?: string}} OwnSymbol */

const WINDOWS = Process.platform === "windows";
const MOST_SIMILAR = 200;
/** The module of a place such as `*!rand`, which stands for the export of that name in every module. */
export const EVERY_MODULE = "*";

/** @type {WeakSet<Module>} The modules that were loaded after the program started. */
export const late = new WeakSet();

/**
 * @param {Module} module One of Linux.
 * @returns {boolean} Whether it was linked to be loaded at one address only.
 */
export function hasFixedAddress(module) {
  const ET_EXEC = 2;
  return module.base.add(16).readU16() === ET_EXEC;
}

/**
 * Makes a function remember its answer for each module, since listing what a large one has takes milliseconds.
 * @template Listing
 * @param {(module: Module) => Listing} list
 * @returns {(module: Module) => Listing}
 */
function oncePerModule(list) {
  const listings = new WeakMap();
  return (module) => {
    if (!listings.has(module)) listings.set(module, list(module));
    return listings.get(module);
  };
}

const exportsOf = oncePerModule((module) => module.enumerateExports());
const importsOf = oncePerModule((module) => module.enumerateImports());
const importSlotsOf = oncePerModule(importSlots);

/** @type {(module: Module, name: string) => NativePointer | null} What a Windows module gets for a name that it imports. */
export const importedBy = (module, name) => importSlotsOf(module).get(name)?.readPointer() ?? null;

/**
 * @param {string} name
 * @returns {NativePointer | null} What a Windows executable imports under the name, or else the first of its own DLLs.
 */
export function importedByProgram(name) {
  for (const module of ownModules()) {
    const address = importedBy(module, name);
    if (address) return address;
  }
  return null;
}

/** The symbols that a module defines, if it was not stripped of them. */
const ownSymbols = oncePerModule((module) => {
  /** @type {OwnSymbol[]} */
  const found = [];
  if (!WINDOWS && !module.enumerateSections().some(({ name }) => name === ".symtab")) return found;
  let file;
  for (const { name, address, type, isGlobal } of module.enumerateSymbols()) {
    // A name such as `$x` only marks where arm64 code or data begins.
    const isReal = name !== "" && !name.startsWith("$") && type !== "section" && !address.isNull();
    if (type === "file") {
      file = name || undefined;
    } else if (isReal) {
      found.push({ name, address, type, isGlobal, file: isGlobal ? undefined : file });
    }
  }
  return found;
});

/** @type {(address: NativePointer) => boolean} */
export const isCode = (address) => Memory.queryProtection(address).includes("x");

/** @type {(name: string, module: Module) => NativePointer | null} */
const listedExport = (name, module) => exportsOf(module).find((entry) => entry.name === name)?.address ?? null;

/**
 * Returns the address of a module's export, by a way that changes nothing in the program.
 * @param {string} name
 * @param {Module} module
 * @returns {NativePointer | null}
 */
function exported(name, module) {
  // On Windows each module names the DLL that it takes a function from, so the first to export it may be another's.
  if (WINDOWS && isMain(module)) return module.findExportByName(name) ?? importedByProgram(name) ?? Module.findGlobalExportByName(name);
  if (WINDOWS) return module.findExportByName(name);
  // Asking the loader for an export would keep the module from ever being unloaded.
  if (late.has(module)) return listedExport(name, module);
  // On Linux, never ask a linked library itself: Frida would open it, which runs its initialisers with no hooks yet.
  // All of them are in the global scope, so what is not there is in none. The C library is initialised already.
  const global = Module.findGlobalExportByName(name);
  if (global === null) return null;
  const chosen = isProgramsStub(name, global) ? null : global;
  if (isMain(module) || global.sub(module.base).compare(module.size) < 0) return chosen;
  if (module.name.startsWith("libc.so")) return module.findExportByName(name);
  return listedExport(name, module) ?? chosen;
}

/**
 * If a Linux program with a fixed address keeps a pointer to a library's function, the loader gives out the program's
 * stub as that function's address. The calls of libraries do not pass through the stub.
 * @param {string} name
 * @param {NativePointer} address
 * @returns {boolean}
 */
function isProgramsStub(name, address) {
  const main = Process.mainModule;
  if (!hasFixedAddress(main) || address.sub(main.base).compare(main.size) >= 0) return false;
  return importsOf(main).some((entry) => entry.name === name);
}

/**
 * @param {string} name
 * @param {Module[]} modules
 * @returns {NativePointer | null} The one that the loader chooses, if there are several modules or versions.
 */
function firstExport(name, modules) {
  for (const module of modules) {
    const address = exported(name, module);
    if (address) return address;
  }
  return null;
}

/**
 * @param {{name: string, address: NativePointer, type?: string, file?: string}} symbol
 * @returns {Candidate}
 */
function candidate({ name: symbol, address, type = "function", file }) {
  const { name, parameters } = demangle(symbol);
  return { address, name: name + (parameters ?? ""), symbol, file, isFunction: WINDOWS ? undefined : type === "function" };
}

/**
 * @param {string} name
 * @param {Module[]} modules
 * @returns {Candidate[]} The export that is spelled just so, if any of the modules has one.
 */
export function exportedAs(name, modules) {
  const address = firstExport(name, modules);
  return address ? [candidate({ name, address })] : [];
}

/**
 * @param {Candidate[]} candidates
 * @returns {Candidate[]} One for each address, by the plainest of its names.
 */
export function distinct(candidates) {
  const underscores = (/** @type {Candidate} */ { name }) => name.search(/[^_]/);
  const plainestFirst = [...candidates].sort((one, other) => underscores(one) - underscores(other) || (one.name < other.name ? -1 : 1));
  /** @type {Map<string, Candidate>} */
  const byAddress = new Map();
  for (const found of plainestFirst) {
    if (!byAddress.has(`${found.address}`)) byAddress.set(`${found.address}`, found);
  }
  return [...byAddress.values()].sort((one, other) => one.address.compare(other.address));
}

/**
 * @typedef {object} Scope Where to look for a name.
 * @property {Module[]} modules
 * @property {Module | undefined} owner The one whose symbols are searched too.
 * @property {boolean} prefersExport Whether an export wins over a static function of the same name.
 */

/**
 * @param {string} name
 * @param {Scope} scope
 * @returns {Candidate[]} What has exactly that symbol.
 */
function withSymbol(name, { modules, owner, prefersExport }) {
  const address = firstExport(name, modules);
  // Windows also has a symbol for each import, and for the body behind an export that only jumps there.
  if (address && (WINDOWS || prefersExport)) return [candidate({ name, address })];
  const first = owner?.findSymbolByName(name);
  if (!owner || !first || first.isNull()) return address ? [candidate({ name, address })] : [];
  const own = ownSymbols(owner).filter((symbol) => symbol.name === name);
  // A stripped library may have a symbol that the loader does not give out, such as an old version of a function.
  if (!address) return (own.length > 0 ? own : [{ name, address: first }]).map(candidate);
  // A static function may have the name of an exported function, and a static variable that of a variable.
  const rivals = own.filter((symbol) => !symbol.isGlobal && (symbol.type === "function") === isCode(address));
  return [{ name, address }, ...rivals].map(candidate);
}

/**
 * @param {Wanted} wanted
 * @param {Module[]} modules
 * @param {Module | undefined} owner
 * @returns {Candidate[]} What has a name that matches, once it is demangled.
 */
function matching(wanted, modules, owner) {
  // The cold part of a function is not entered by a call.
  const isWanted = (/** @type {{name: string}} */ { name }) =>
    wanted.mayMatch(name) && !/\.cold\b/.test(name) && wanted.matches(name, demangle(name));
  const wantedExports = modules.flatMap((module) => exportsOf(module).filter(isWanted));
  const types = new Map(wantedExports.map(({ name, type }) => [name, type]));
  const found = [];
  for (const [name, type] of types) {
    const address = firstExport(name, modules);
    if (address) found.push({ name, address, type });
  }
  const inSource = new Set([...types.keys()].map((name) => demangle(name).name));
  const isExported = (/** @type {OwnSymbol} */ { name, isGlobal }) =>
    WINDOWS ? inSource.has(demangle(name).name) : isGlobal && (types.has(name) || name.includes("@"));
  if (owner) found.push(...ownSymbols(owner).filter((symbol) => isWanted(symbol) && !isExported(symbol)));
  return found.map(candidate);
}

/**
 * Returns all that a name may mean. A symbol that is spelled like it wins over C++ functions that have the name in source code.
 * @param {string[]} pieces A name, split at its wildcards.
 * @param {Scope} scope
 * @returns {Candidate[]}
 */
export function named(pieces, scope) {
  let { modules } = scope;
  if (pieces.length === 1 && !/[:(<\s]/.test(pieces[0])) {
    const found = withSymbol(pieces[0], scope);
    if (found.length > 0) return distinct(found);
    // A word that is absent is most often just that, and it is slow to list the exports of every library.
    modules = modules.filter((module) => module === scope.owner || late.has(module));
  }
  const wanted = new Wanted(pieces);
  const found = matching(wanted, modules, scope.owner);
  const exact = found.filter(({ symbol, name }) => wanted.isExactly(demangle(symbol ?? name)));
  return distinct(pieces.length === 1 && exact.length > 0 ? exact : found);
}

/**
 * @param {string} name One that is nowhere.
 * @param {Module[]} modules
 * @returns {string[]} The names that the user may have meant.
 */
export function similarNames(name, modules) {
  const { words } = new Wanted([name]);
  const symbols = modules.flatMap((module) => [...(isMain(module) ? ownSymbols(module) : []), ...exportsOf(module)]);
  const found = [];
  // The last two words are a method and its class. A mangled name has each word after its length, or before an `@`.
  for (const word of words.slice(-2).reverse()) {
    found.push(symbols.filter((symbol) => symbol.name.includes(`${word.length}${word}`) || symbol.name.includes(`${word}@`)));
  }
  const isNear = nearTo(words[words.length - 1] ?? name);
  found.push(symbols.filter((symbol) => isNear(symbol.name)));
  const hasParameters = name.includes("(");
  const best = found.flat().slice(0, MOST_SIMILAR);
  return [...new Set(best.map((symbol) => (hasParameters ? candidate(symbol).name : demangle(symbol.name).name)))];
}

/**
 * @param {string} word
 * @returns {(other: string) => boolean} Whether another word is about as long, and starts or ends in the same way.
 */
function nearTo(word) {
  const half = Math.ceil(word.length / 2) - 1;
  const start = word.toLowerCase().slice(0, half);
  const end = word.toLowerCase().slice(-half);
  return (other) =>
    Math.abs(other.length - word.length) < 4 && (other.toLowerCase().startsWith(start) || other.toLowerCase().endsWith(end));
}
