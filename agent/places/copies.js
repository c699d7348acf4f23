// Finds the other copies of a function that Windows has several of, so that one hook sees a call by any route, once.
//
// A program reaches `GetTickCount` in kernel32.dll, or through an API set in kernelbase.dll, and each C library has
// its own `rand`. One copy may jump to another or call it. It does so through a slot of its module's import table.
import { takeControl } from "../hooking/patches.js";
import { slotsHolding, writeSlot } from "../memory.js";
import { isCode, late } from "./symbols.js";

/** A name means the same function in each of these modules. */
const KERNEL = /^(kernel32|kernelbase)\.dll$/i;
const KERNEL_OR_C_LIBRARY = /^(kernel32|kernelbase|ntdll|msvcr\w+|ucrtbased?|vcruntime\w+)\.dll$/i;

/**
 * @typedef {object} Copies
 * @property {NativePointer[]} addresses Each copy once.
 * @property {Module[]} modules Those that export the name.
 */

/**
 * @param {Place} place
 * @param {import("./symbols.js").Candidate} found What the place was found to be.
 * @param {Module[]} modules
 * @returns {Copies | null} Null if the place stands for that address alone.
 */
export function copiesOf(place, { symbol, address }, modules) {
  if (Process.platform !== "windows" || place.kind !== "symbol" || place.offset !== 0 || !symbol) return null;
  // Microsoft's reference names kernel32.dll as the home of these functions, wherever the call really goes.
  if (place.module !== null && !/^kernel32(\.dll)?$/i.test(place.module)) return null;
  const family = place.module === null ? KERNEL_OR_C_LIBRARY : KERNEL;
  const exporters = modules.filter((module) => !late.has(module) && family.test(module.name) && module.findExportByName(symbol));
  const distinct = new Set(exporters.map((module) => `${module.getExportByName(symbol)}`));
  if (distinct.size < 2 || !distinct.has(`${address}`) || !isCode(address)) return null;
  return { addresses: [...distinct].map((copy) => ptr(copy)), modules: exporters };
}

/**
 * @param {Module} module
 * @param {NativePointer} address
 * @returns {NativePointer[]} The slots of the module's import table that hold the address.
 */
function importSlots({ base }, address) {
  const IMPORT_ADDRESS_TABLE = 12;
  const directories = base.add(base.add(0x3c).readU32() + (Process.pointerSize === 4 ? 120 : 136));
  const directory = directories.add(8 * IMPORT_ADDRESS_TABLE);
  const start = base.add(directory.readU32());
  return slotsHolding({ start, end: start.add(directory.add(4).readU32()) }, address);
}

/**
 * Leads the other copies past the hooks that a copy gets from now on, since they will have recorded the call already.
 * @param {NativePointer} copy
 * @param {Copies} copies
 */
export function leadPastHooks(copy, { modules }) {
  const slots = modules.flatMap((module) => importSlots(module, copy));
  if (slots.length === 0) return;
  takeControl(copy, true, (next) => {
    for (const slot of slots) writeSlot(slot, next);
    return next;
  });
}
