// Finds the other copies of a function that Windows has several of, so that one hook sees a call by any route, once.
//
// A program reaches `GetTickCount` in kernel32.dll, or through an API set in kernelbase.dll, and each C library has
// its own `rand`. One copy may jump to another or call it. It does so through a slot of its module's import table.
import { takeControl } from "../hooking/patches.js";
import { writeSlot } from "../memory.js";
import { isIn, isRuntime, isSystemDll } from "./modules.js";
import { importSlotsHolding } from "./pe.js";
import { EVERY_MODULE, importedBy, importedByProgram, isCode } from "./symbols.js";

/** @typedef {{module: Module, address: NativePointer}} Copy A module that exports the name, and what it gives out. */

/** @type {(module: Module) => boolean} A name means the same function in each of these modules. */
const isKernel = ({ name }) => /^(kernel32|kernelbase)\.dll$/i.test(name);
/** @type {(module: Module) => boolean} */
const isKernelOrNtdll = (module) => isKernel(module) || /^ntdll\.dll$/i.test(module.name);

/** @type {Map<string, NativePointer>} For the address of each hooked copy, the way into it that leads past those hooks. */
const waysPast = new Map();

/** The copies of one function that one place stands for. More may come with each DLL that loads. */
export class Copies {
  /**
   * @param {string} name
   * @param {(module: Module) => boolean} mayHaveCopy
   * @param {boolean} onlyImported Whether a copy counts only if the program's own code imports it.
   */
  constructor(name, mayHaveCopy, onlyImported) {
    this.name = name;
    this.mayHaveCopy = mayHaveCopy;
    this.onlyImported = onlyImported;
    /** @type {Copy[]} */
    this.exported = [];
    /** @type {Set<string>} The addresses that the program's own modules import under the name. */
    this.imported = new Set();
    /** @type {Set<string>} The addresses that `take` has given out. */
    this.taken = new Set();
  }

  /** @returns {Copy[]} Those that the place stands for. */
  wanted() {
    if (!this.onlyImported) return this.exported;
    const imported = this.exported.filter(({ address }) => this.imported.has(`${address}`));
    const isOfKernel = imported.some(({ module }) => isKernelOrNtdll(module));
    return this.exported.filter((copy) => imported.includes(copy) || (isOfKernel && isKernelOrNtdll(copy.module)));
  }

  /**
   * @param {Module[]} modules Those that have loaded since the last call.
   * @returns {NativePointer[]} The copies that must be hooked now, each once.
   */
  take(modules) {
    for (const module of modules) {
      const address = this.mayHaveCopy(module) ? module.findExportByName(this.name) : null;
      if (address && isCode(address)) this.exported.push({ module, address });
      const imported = this.onlyImported && !isSystemDll(module) ? importedBy(module, this.name) : null;
      if (imported) this.imported.add(`${imported}`);
    }
    const fresh = new Set(this.wanted().map(({ address }) => `${address}`).filter((address) => !this.taken.has(address)));
    for (const address of fresh) this.taken.add(address);
    return [...fresh].map((address) => ptr(address));
  }

  /** @param {Module} unloaded */
  forget(unloaded) {
    this.exported = this.exported.filter(({ module }) => !module.base.equals(unloaded.base));
    for (const addresses of [this.imported, this.taken, waysPast]) {
      for (const address of [...addresses.keys()]) {
        if (isIn(unloaded, ptr(address))) addresses.delete(address);
      }
    }
  }

  /**
   * Leads each copy's calls of another copy past the hooks there, since it will have recorded the call already.
   * Call it before a copy is hooked.
   * @param {NativePointer} copy
   */
  leadPastHooks(copy) {
    if (!waysPast.has(`${copy}`)) {
      takeControl(copy, true, (next) => {
        waysPast.set(`${copy}`, next);
        return next;
      });
    }
    const wanted = this.wanted();
    for (const caller of wanted) {
      for (const { address } of wanted) {
        const way = waysPast.get(`${address}`);
        if (!way || address.equals(caller.address)) continue;
        for (const slot of importSlotsHolding(caller.module, address)) writeSlot(slot, way);
      }
    }
  }
}

/**
 * @param {Place & {kind: "symbol"}} place
 * @returns {(module: Module) => boolean} The test for the modules in which the place's name means a copy.
 */
function homesOf({ module: written }) {
  if (written === EVERY_MODULE) return () => true;
  if (written === null) return (module) => isKernelOrNtdll(module) || isRuntime(module);
  // Microsoft's reference names kernel32.dll as the home of these functions, wherever the call really goes.
  return /^kernel32(\.dll)?$/i.test(written) ? isKernel : () => false;
}

/**
 * @param {Place} place
 * @param {import("./symbols.js").Candidate} found What the place was found to be.
 * @param {Module[]} modules Those that were searched.
 * @returns {Copies | null} Null if the place stands for that address alone.
 */
export function copiesOf(place, { symbol, address }, modules) {
  if (Process.platform !== "windows" || place.kind !== "symbol" || place.offset !== 0 || !symbol) return null;
  const mayHaveCopy = homesOf(place);
  const isCopy = modules.some((module) => mayHaveCopy(module) && module.findExportByName(symbol)?.equals(address));
  if (!isCopy || !isCode(address)) return null;
  return new Copies(symbol, mayHaveCopy, place.module === null && Boolean(importedByProgram(symbol)?.equals(address)));
}
