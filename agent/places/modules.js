// Keeps the list of the program's modules, and tells the program's own from those of the system.

const WINDOWS = Process.platform === "windows";
/** Microsoft's libraries for C and C++. A program often brings its own copy of them. */
const RUNTIME = /^(msvc[rp]\w+|ucrtbased?|vcruntime\w+)\.dll$/i;

/** @type {Module[]} Frida's own list has a lock, which a thread that is loading a module holds as it waits for JavaScript. */
let listed = [];

/** @param {Module[]} loaded Modules that the program has from now on. */
export function addModules(loaded) {
  listed.push(...loaded);
}

/** @param {Module} unloaded */
export function removeModule(unloaded) {
  listed = listed.filter(({ base }) => !base.equals(unloaded.base));
}

/** @type {(module: Module, address: NativePointer) => boolean} */
export const isIn = ({ base, size }, address) => address.sub(base).compare(size) < 0;

/** @type {(address: NativePointer) => Module | null} */
export const listedModuleAt = (address) => listed.find((module) => isIn(module, address)) ?? null;

/**
 * @param {NativePointer} address
 * @returns {Module | null} On Windows it may be a dependency of a DLL that loaded late, which Frida does not know of.
 */
export function moduleAt(address) {
  return WINDOWS && listed.length > 0 ? listedModuleAt(address) : Process.findModuleByAddress(address);
}

/** @type {(module: Module) => boolean} */
export const isMain = (module) => module.base.equals(Process.mainModule.base);

/** @type {(module: Module) => boolean} */
export const isInWindowsFolder = ({ path }) => /\\(system32|syswow64|winsxs)\\/i.test(path);

/** @type {(module: Module) => boolean} */
export const isRuntime = ({ name }) => RUNTIME.test(name);

/**
 * @param {Module} module
 * @returns {boolean} Whether it is a DLL of Windows, of Microsoft's compiler or of Frida, and so not the program's own.
 */
export function isSystemDll(module) {
  if (!WINDOWS || isMain(module)) return false;
  return isInWindowsFolder(module) || isRuntime(module) || /\\frida-(agent|[0-9a-f]{32})/.test(module.path);
}

/** @returns {Module[]} On Windows, the executable and then the program's own DLLs. */
export const ownModules = () => listed.filter((module) => !isSystemDll(module));
